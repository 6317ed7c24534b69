#include "base/hosts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include <cctype>
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr std::string_view name_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@";
constexpr int most_slots = 1'000'000;

struct Range {
  std::int64_t low, high;
  std::size_t width;
};

/// Literal text, and the ranges in the brackets after it, if any.
struct Segment {
  std::string text;
  std::vector<Range> ranges;
};

/// One entry of a list, measured but not expanded.
struct Pattern {
  std::vector<Segment> segments;
  std::int64_t count = 1;
  Host host;  ///< All but the name.
};

Error too_many_hosts() {
  return {fmt::format("the list names more than {} hosts", limits::hosts), "shorten it, or check its ranges"};
}

Error bad_name(std::string_view text) {
  return {fmt::format("{} is not a host name or a range of names", in_quotes(text)),
          "write names like node7, node7:4 or node[01-16,20], in a plain text (UTF-8) file or list"};
}

/// "7" or "01-16". `entry` is for the message.
Range parse_host_range(std::string_view item, std::string_view entry) {
  const auto [first, last] = split_once(item, '-');
  const auto low = decimal(trim(first));
  const auto high = contains(item, "-") ? decimal(trim(last)) : low;
  if (!low || !high) throw bad_name(entry);
  if (*low > *high) throw bad_name(entry);
  if (*high - *low >= limits::hosts) throw too_many_hosts();
  return {*low, *high, trim(first).size()};
}

/// What one pair of brackets holds.
struct Brackets {
  std::vector<Range> ranges;
  std::int64_t count = 0;  ///< Of the numbers in all ranges.
  std::size_t widest = 0;  ///< The length of the longest number.
};

/// Removes "[01-16,20]" from the front of `rest`. `entry` is for the message.
Brackets take_brackets(std::string_view& rest, std::string_view entry) {
  const auto close = rest.find(']');
  if (close == std::string_view::npos) throw bad_name(entry);
  Brackets brackets;
  for (const auto& item : split(rest.substr(1, close - 1), ',')) {
    const Range range = parse_host_range(item, entry);
    brackets.ranges.push_back(range);
    brackets.count += range.high - range.low + 1;
    if (brackets.count > limits::hosts) throw too_many_hosts();
    const auto [first, last] = split_once(item, '-');
    brackets.widest = std::max({brackets.widest, first.size(), last.size()});
  }
  rest.remove_prefix(close + 1);
  return brackets;
}

Pattern parse_pattern(std::string_view entry) {
  const auto [name, slots] = split_once(entry, ':');
  Pattern pattern;
  std::size_t length = 0;
  if (name.empty() || name.front() == '-') throw bad_name(entry);
  for (std::string_view rest = name; !rest.empty();) {
    Segment segment{std::string(rest.substr(0, rest.find('['))), {}};
    rest.remove_prefix(segment.text.size());
    if (segment.text.find_first_not_of(name_characters) != std::string::npos) throw bad_name(entry);
    length += segment.text.size();
    if (!rest.empty()) {
      Brackets brackets = take_brackets(rest, entry);
      pattern.count *= brackets.count;
      if (pattern.count > limits::hosts) throw too_many_hosts();
      length += brackets.widest;
      segment.ranges = std::move(brackets.ranges);
    }
    if (length > limits::host_name_bytes) throw bad_name(entry);
    pattern.segments.push_back(std::move(segment));
  }
  if (contains(entry, ":")) {
    pattern.host.slots =
        from_origin("slots of " + name, [&, &text = slots] { return parse_count(text, 1, most_slots); });
  }
  return pattern;
}

Words expand(const Pattern& pattern) {
  Words names = {""};
  for (const auto& segment : pattern.segments) {
    for (auto& name : names) name += segment.text;
    if (segment.ranges.empty()) continue;
    Words longer;
    for (const auto& name : names) {
      for (const auto& [low, high, width] : segment.ranges) {
        for (std::int64_t i = 0; i <= high - low; ++i) longer.push_back(fmt::format("{}{:0{}}", name, low + i, width));
      }
    }
    names = std::move(longer);
  }
  return names;
}

/// Splits at commas and white space, except inside brackets. "slots = 4" is one entry.
Words entries_of(std::string_view text) {
  Words entries = {""};
  bool bracketed = false;
  bool ended = false;
  for (const char c : text) {
    if (c == '[' || c == ']') bracketed = c == '[';
    if (!bracketed && (c == ',' || trim({&c, 1}).empty())) {
      ended = !entries.back().empty() && entries.back().back() != '=' && entries.back().back() != ':';
      continue;
    }
    if (ended && c != '=' && c != ':') entries.emplace_back();
    ended = false;
    entries.back() += c;
  }
  if (entries.back().empty()) entries.pop_back();
  return entries;
}

/// Collects entries, and expands them only once all are known to be within the limit.
class HostReader {
 public:
  void read_line(std::string_view line) {
    const std::size_t first = patterns_.size();
    for (const auto& entry : entries_of(line)) {
      const bool follows_name = patterns_.size() > first;
      if (follows_name && contains(entry, "=")) {
        read_attribute(entry);
      } else if (follows_name && decimal(entry)) {  // LSF writes "host 42".
        patterns_.back().host.slots = parse_count(entry, 1, most_slots);
      } else {
        patterns_.push_back(parse_pattern(entry));
        if ((count_ += patterns_.back().count) > limits::hosts) throw too_many_hosts();
      }
    }
  }

  std::vector<Host> hosts() const {
    std::vector<Host> hosts;
    std::unordered_map<std::string, std::size_t> position;
    for (const auto& pattern : patterns_) {
      for (auto& name : expand(pattern)) {
        const auto [known, is_new] = position.try_emplace(lower_case(name), hosts.size());
        if (is_new) {
          hosts.push_back(pattern.host);
          hosts.back().name = std::move(name);
        } else {
          int& slots = hosts[known->second].slots;
          slots = std::min(most_slots, std::max(slots, 1) + std::max(pattern.host.slots, 1));
          for (const auto option : {&Host::user, &Host::port, &Host::interface}) {
            std::string& kept = hosts[known->second].*option;
            const std::string& given = pattern.host.*option;
            if (!kept.empty() && !given.empty() && kept != given)
              throw Error(fmt::format("{} is listed with both {} and {}", name, kept, given),
                          "give each host one user, port and ifhn");
            if (kept.empty()) kept = given;
          }
        }
      }
    }
    if (hosts.empty()) throw Error("it names no host", "list at least one");
    return hosts;
  }

 private:
  void read_attribute(const std::string& entry) {
    const auto [key, value] = split_once(entry, '=');
    static const Words keys = {"slots", "cpu", "count", "max_slots", "max-slots", "port", "user", "username", "ifhn"};
    const std::string& name = keys[parse_choice(key, keys)];
    Host& host = patterns_.back().host;
    if (name.starts_with("user") || name == "ifhn") {
      if (value.empty() || value.starts_with('-') || value.find_first_not_of(name_characters) != std::string::npos)
        throw Error(fmt::format("{} is not a name", in_quotes(entry)),
                    "use letters, digits, dots, hyphens and underscores");
      (name == "ifhn" ? host.interface : host.user) = value;
      return;
    }
    const int number =
        from_origin(key, [&, &text = value] { return parse_count(text, 1, name == "port" ? UINT16_MAX : most_slots); });
    if (name == "port") {
      host.port = std::to_string(number);
    } else if (!name.starts_with("max") || host.slots == 0) {
      host.slots = number;
    }
  }

  std::vector<Pattern> patterns_;
  std::int64_t count_ = 0;
};

}  // namespace

std::vector<Host> parse_host_list(std::string_view text) {
  HostReader reader;
  reader.read_line(text);
  return reader.hosts();
}

std::vector<Host> parse_hostfile(std::string_view text, const std::string& file_name) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  HostReader reader;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    from_origin(fmt::format("{}:{}", file_name, number), [&] { reader.read_line(line.substr(0, line.find('#'))); });
  }
  return from_origin(file_name, [&] { return reader.hosts(); });
}

std::vector<int> parse_repeat_counts(std::string_view text) {
  std::vector<int> counts;
  for (const auto& item : split(trim(text), ',')) {
    const auto [value, repeat] = split_once(item, '(');
    int times = 1;
    if (contains(item, "(")) {
      if (!repeat.starts_with('x') || !repeat.ends_with(')')) {
        throw Error(fmt::format("{} is not a count per node", in_quotes(item)), "the form is 72(x2),36");
      }
      times = parse_count(repeat.substr(1, repeat.size() - 2), 1, limits::hosts);
    }
    if (size_of(counts) + times > limits::hosts) throw too_many_hosts();
    counts.insert(counts.end(), times, parse_count(value, 1, most_slots));
  }
  return counts;
}

std::string fold_host_names(Words names) {
  const auto parts = [](const std::string& name) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    const std::string_view whole = name;
    return std::tuple{whole.substr(0, digits), name.size(), whole.substr(digits)};
  };
  std::sort(names.begin(), names.end(), [&](const auto& a, const auto& b) { return parts(a) < parts(b); });
  Words folded;
  for (std::size_t first = 0, end = 0; first < names.size(); first = end) {
    const std::string_view prefix = std::get<0>(parts(names[first]));
    const auto number = [&](std::size_t i) {
      return i < names.size() && std::get<0>(parts(names[i])) == prefix ? decimal(std::get<2>(parts(names[i])))
                                                                        : std::nullopt;
    };
    Words ranges;
    for (end = first; number(end); ++end) {
      const std::size_t start = end;
      while (number(end + 1) && *number(end + 1) - 1 == *number(end) && names[end + 1].size() == names[end].size())
        ++end;
      ranges.push_back(names[start].substr(prefix.size()) +
                       (end > start ? "-" + names[end].substr(prefix.size()) : ""));
    }
    end = std::max(end, first + 1);
    folded.push_back(end == first + 1 ? names[first] : fmt::format("{}[{}]", prefix, join(ranges, ",")));
  }
  return join(folded, ",");
}

std::string brief_host_names(const Words& names) {
  constexpr std::size_t longest = 60;
  const std::string text = fold_host_names(names);
  return text.size() <= longest || names.size() == 1 ? text
                                                     : fmt::format("{} and {} more", names.front(), names.size() - 1);
}

std::string short_host_name(std::string_view name) {
  const std::string first = split_once(name, '.').first;
  return decimal(first) ? std::string(name) : first;
}

void check_ssh_host(std::string_view host) {
  // An ssh config may paste the name into a shell command, by %h.
  const auto is_allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("._-@:/+", std::string_view(&c, 1));
  };
  const bool could_be_option = host.starts_with('-') || contains(host, "@-") || contains(host, "/-");
  if (!host.empty() && host.size() <= limits::host_name_bytes && !could_be_option &&
      std::all_of(host.begin(), host.end(), is_allowed))
    return;
  throw Error(in_quotes(host) + " is not the name of a host",
              "give what follows ssh, such as perlmutter or ada@login.example.org; ssh's options go in ~/.ssh/config");
}

}  // namespace launch
