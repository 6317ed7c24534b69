#include "base/id_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace launch {

IdSet::IdSet(std::vector<int> ids) : ids_(std::move(ids)) {
  std::sort(ids_.begin(), ids_.end());
  ids_.erase(std::unique(ids_.begin(), ids_.end()), ids_.end());
}

IdSet IdSet::parse(std::string_view text) {
  if (trim(text).empty()) return {};
  std::vector<int> ids;
  for (const auto& item : split(text, ',')) {
    const auto [range, step_text] = split_once(item, ':');
    const auto [low_text, high_text] = split_once(range, '-');
    const auto low = decimal(trim(low_text));
    const auto high = launch::contains(range, "-") ? decimal(trim(high_text)) : low;
    const auto step = launch::contains(item, ":") ? decimal(trim(step_text)) : 1;
    if (!low || !high || !step || *low > *high || *high > limits::os_id || *step < 1 || *step > limits::os_id) {
      throw Error(fmt::format("{} is not a number or an ascending range", in_quotes(item)),
                  fmt::format("write a list such as 0-3,8 with numbers up to {}", limits::os_id));
    }
    for (auto id = *low; id <= *high; id += *step) ids.push_back(static_cast<int>(id));
    // Repeated ranges must not add up in memory.
    if (size_of(ids) > 2 * limits::os_id) ids = IdSet(std::move(ids)).ids_;
  }
  return IdSet(std::move(ids));
}

std::string IdSet::to_string() const {
  std::string text;
  for (std::size_t first = 0; first < ids_.size();) {
    std::size_t last = first;
    while (last + 1 < ids_.size() && ids_[last + 1] == ids_[last] + 1) ++last;
    if (first > 0) text += ',';
    text += std::to_string(ids_[first]);
    if (last > first) text.append("-").append(std::to_string(ids_[last]));
    first = last + 1;
  }
  return text;
}

bool IdSet::contains(int id) const { return std::binary_search(begin(), end(), id); }

bool IdSet::includes(const IdSet& other) const {
  return std::all_of(other.begin(), other.end(), [this](int id) { return contains(id); });
}

bool IdSet::intersects(const IdSet& other) const {
  if (empty() || other.empty() || back() < other.front() || other.back() < front()) return false;
  const IdSet& small = size() < other.size() ? *this : other;
  const IdSet& large = size() < other.size() ? other : *this;
  return std::any_of(small.begin(), small.end(), [&](int id) { return large.contains(id); });
}

void IdSet::insert(int id) {
  // Most sets are built in ascending order.
  if (empty() || back() < id) return ids_.push_back(id);
  const auto place = std::lower_bound(ids_.begin(), ids_.end(), id);
  if (place == ids_.end() || *place != id) ids_.insert(place, id);
}

void IdSet::insert(const IdSet& other) {
  for (const int id : other) insert(id);
}

IdSet operator&(const IdSet& a, const IdSet& b) {
  IdSet result;
  std::copy_if(a.begin(), a.end(), std::back_inserter(result.ids_), [&](int id) { return b.contains(id); });
  return result;
}

IdSet operator-(const IdSet& a, const IdSet& b) {
  IdSet result;
  std::copy_if(a.begin(), a.end(), std::back_inserter(result.ids_), [&](int id) { return !b.contains(id); });
  return result;
}

std::string IdSet::brief_text() const {
  constexpr std::size_t longest = 60;
  const std::string text = to_string();
  return text.size() <= longest
             ? text
             : fmt::format("{},... ({} in all)", text.substr(0, text.rfind(',', longest - 20)), size());
}

}  // namespace launch
