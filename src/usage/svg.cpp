#include "usage/svg.hpp"

#include <fmt/core.h>

#include "base/unicode.hpp"

namespace launch {
namespace {

/// A picture with any other character would not open at all.
bool is_xml_character(char32_t character) {
  const bool is_surrogate = character >= 0xD800 && character <= 0xDFFF;
  return character >= ' ' && !is_surrogate && character != 0xFFFE && character != 0xFFFF;
}

std::string xml_text(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const char32_t character = take_character(text).value_or('?');
    const bool is_markup = character == '<' || character == '>' || character == '&';
    if (!is_xml_character(character)) {
      result += '?';
    } else if (is_markup || character > '~') {
      result += fmt::format("&#{};", static_cast<unsigned>(character));
    } else {
      result += static_cast<char>(character);
    }
  }
  return result;
}

}  // namespace

Svg::Svg(std::string title) : title_(std::move(title)) { text(16, 26, title_, "start", true); }

void Svg::text(double x, double y, std::string_view content, const char* anchor, bool is_bold) {
  body_ += fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'{}>{}</text>\n", x, y, anchor,
                       is_bold ? " font-weight='bold'" : "", xml_text(content));
}

void Svg::line(double x1, double y1, double x2, double y2, const char* colour) {
  body_ += fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='{}'/>\n", x1, y1, x2, y2, colour);
}

void Svg::box(double x, double y, double box_width, double height, const char* colour) {
  body_ += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' fill='{}'/>\n", x, y, box_width,
                       height, colour);
}

std::string Svg::finish(double height) const {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0:.0f}' height='{1:.0f}' viewBox='0 0 {0:.0f} {1:.0f}' "
      "font-family='sans-serif' font-size='13' fill='{2}'>\n<title>{3}</title>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{4}</svg>\n",
      width, height, ink, xml_text(title_), body_);
}

}  // namespace launch
