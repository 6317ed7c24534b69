#include "profile/document.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <climits>
#include <sstream>

#include "base/units.hpp"

namespace launch::document {
namespace {

Value convert(const toml::node& node, std::string key, const std::string& file_name, int depth) {
  Value value{.key = std::move(key), .origin = fmt::format("{}:{}", file_name, std::max(1U, node.source().begin.line))};
  constexpr int deepest = 32;
  if (depth > deepest)
    throw Error(fmt::format("{}: tables and lists nest more than {} deep", value.origin, deepest),
                "no key of launch needs that");
  if (const auto* table = node.as_table()) {
    std::vector<std::pair<const toml::key*, const toml::node*>> entries;
    for (const auto& [name, item] : *table) entries.emplace_back(&name, &item);
    std::sort(entries.begin(), entries.end(),
              [](const auto& a, const auto& b) { return a.first->source().begin < b.first->source().begin; });
    for (const auto& [name, item] : entries)
      value.items.push_back(convert(*item, std::string(name->str()), file_name, depth + 1));
  } else if (const auto* array = node.as_array()) {
    value.kind = Value::Kind::array;
    for (const auto& item : *array) value.items.push_back(convert(item, value.key, file_name, depth + 1));
  } else if (const auto* text = node.as_string()) {
    value.kind = Value::Kind::text;
    value.text = text->get();
    if (value.text.find('\0') != std::string::npos) {
      throw Error(fmt::format("{}: {} holds a NUL character", value.origin, value.key), "remove it");
    }
  } else if (const auto* number = node.as_integer()) {
    value.kind = Value::Kind::integer;
    value.text = std::to_string(number->get());
  } else if (const auto* flag = node.as_boolean()) {
    value.kind = Value::Kind::boolean;
    value.text = flag->get() ? "true" : "false";
  } else {
    value.kind = Value::Kind::other;
  }
  return value;
}

std::string_view describe(Value::Kind kind) {
  constexpr std::array names = {"text in quotes", "a whole number", "true or false",
                                "a list in [ ]",  "a table",        "a fraction, date or time"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string scalar_text(const Value& value) {
  if (value.kind != Value::Kind::integer && value.kind != Value::Kind::boolean) expect_kind(value, Value::Kind::text);
  return value.text;
}

}  // namespace

const Value* Value::find(std::string_view name) const {
  const auto found = std::find_if(items.begin(), items.end(), [&](const Value& item) { return item.key == name; });
  return found == items.end() ? nullptr : &*found;
}

Value parse(std::string_view text, const std::string& file_name) {
  // toml++ 3.3 limits nested values but not dotted keys, and recurses over both.
  // Values may nest over several lines, each with a long key, so the lines with many dots are also counted together.
  constexpr std::ptrdiff_t most_dots = 1000;
  constexpr std::ptrdiff_t many_dots = 20;
  constexpr std::ptrdiff_t most_in_all = 4000;
  std::ptrdiff_t in_all = 0;
  for (const auto& line : split(text, '\n')) {
    const std::ptrdiff_t dots = std::count(line.begin(), line.end(), '.');
    if (dots > many_dots && contains(line, "=") && (in_all += dots) > most_in_all) {
      throw Error(
          fmt::format("{}: its lines with over {} dots have more than {} together", file_name, many_dots, most_in_all),
          "shorten its keys, or move long text to a file that the set-up sources");
    }
    if (dots > most_dots) {
      throw Error(fmt::format("{}: a line has more than {} dots", file_name, most_dots), "break it into several lines");
    }
  }
  try {
    return convert(toml::parse(text), "", file_name, 0);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}:{}: {}", file_name, error.source().begin.line, error.description()),
                "the file must be TOML in UTF-8, with lines such as: queue = \"debug\"");
  }
}

std::string quoted(const std::string& text) {
  std::ostringstream result;
  result << toml::toml_formatter(toml::value<std::string>(text), toml::format_flags::allow_unicode_strings);
  return result.str();
}

void merge(Value& base, const Value& changes) {
  for (const auto& change : changes.items) {
    const auto same =
        std::find_if(base.items.begin(), base.items.end(), [&](const Value& v) { return v.key == change.key; });
    if (same == base.items.end()) {
      base.items.push_back(change);
    } else if (same->kind == Value::Kind::table && change.kind == Value::Kind::table) {
      merge(*same, change);
    } else {
      *same = change;
    }
  }
}

void expect_kind(const Value& value, Value::Kind kind) {
  if (value.kind == kind) return;
  throw Error(fmt::format("{}: {} is {}", value.origin, value.key, describe(value.kind)),
              fmt::format("write it as {}", describe(kind)));
}

void check_schema(const Value& root) {
  const Value* schema = root.find("schema");
  if (schema == nullptr) return;
  expect_kind(*schema, Value::Kind::integer);
  if (schema->text != "1") {
    throw Error(fmt::format("{}: schema {} is not one that this launch reads", schema->origin, schema->text),
                "upgrade launch, or write the file for schema = 1");
  }
}

SettingText setting_of(const Value& value) {
  SettingText setting{.name = replace_all(lower_case(value.key), "_", "-"), .origin = value.origin + ": " + value.key};
  setting.is_list = value.kind == Value::Kind::array || value.kind == Value::Kind::table;
  setting.is_switch = value.kind == Value::Kind::boolean;
  if (!setting.is_list) setting.values.push_back(scalar_text(value));
  for (const auto& item : value.items) {
    setting.values.push_back((value.kind == Value::Kind::table ? item.key + "=" : "") + scalar_text(item));
  }
  return setting;
}

Reader::Reader(const Value& table) : table_(table) { expect_kind(table, Value::Kind::table); }

const Value* Reader::get(const std::string& key, Value::Kind kind) {
  asked_.push_back(key);
  const Value* value = table_.find(key);
  if (value != nullptr) expect_kind(*value, kind);
  return value;
}

std::string Reader::text(const std::string& key, const std::string& fallback) {
  const Value* value = get(key, Value::Kind::text);
  return value == nullptr ? fallback : value->text;
}

int Reader::number(const std::string& key, int fallback) {
  const Value* value = get(key, Value::Kind::integer);
  if (value == nullptr) return fallback;
  return from_origin(value->origin + ": " + key, [&] { return parse_count(value->text, 0, INT_MAX); });
}

bool Reader::flag(const std::string& key, bool fallback) {
  const Value* value = get(key, Value::Kind::boolean);
  return value == nullptr ? fallback : value->text == "true";
}

Words Reader::texts(const std::string& key) {
  Words words;
  for (const auto& item : items(key, Value::Kind::array)) {
    expect_kind(item, Value::Kind::text);
    words.push_back(item.text);
  }
  return words;
}

const std::vector<Value>& Reader::items(const std::string& key, Value::Kind kind) {
  static const std::vector<Value> none;
  const Value* value = get(key, kind);
  return value == nullptr ? none : value->items;
}

void Reader::require(const std::string& key) const {
  if (table_.find(key) != nullptr) return;
  throw Error(fmt::format("{}: the key {} is missing", table_.origin, key),
              "docs/machines.md lists the keys of a profile");
}

void Reader::finish() const {
  for (const auto& item : table_.items) {
    if (contains(asked_, item.key)) continue;
    throw Error(fmt::format("{}: unknown key {}", item.origin, in_quotes(item.key)), suggest(item.key, asked_));
  }
}

}  // namespace launch::document
