#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "model/machine.hpp"

namespace launch::document {

/// A TOML value that remembers where it was written. Keeps toml++ out of every file but one.
struct Value {
  enum class Kind { text, integer, boolean, array, table, other };

  Kind kind = Kind::table;
  std::string key;
  std::string text;          ///< Of a scalar.
  std::vector<Value> items;  ///< Of an array, or of a table in the order of the file.
  std::string origin;        ///< FILE:LINE

  const Value* find(std::string_view name) const;
};

Value parse(std::string_view text, const std::string& file_name);

/// `text` as a TOML string.
std::string quoted(const std::string& text);

/// Puts `changes` over `base`: tables merge key by key, and anything else is replaced.
void merge(Value& base, const Value& changes);

/// Reads a table's keys with their types checked. `finish` refuses a key that nobody asked for.
class Reader {
 public:
  explicit Reader(const Value& table);

  /// Null where the key is absent.
  const Value* get(const std::string& key, Value::Kind kind);
  std::string text(const std::string& key, const std::string& fallback = {});
  int number(const std::string& key, int fallback = 0);
  bool flag(const std::string& key, bool fallback = false);
  Words texts(const std::string& key);
  /// The items of an array or a table; none where the key is absent.
  const std::vector<Value>& items(const std::string& key, Value::Kind kind);
  void require(const std::string& key) const;
  void finish() const;

  /// `convert` applied to the key's text, with the place in the file added to its errors.
  template <typename Convert>
  auto converted(const std::string& key, Convert convert, const std::string& fallback = {}) {
    const Value* value = table_.find(key);
    const std::string content = text(key, fallback);
    return from_origin((value != nullptr ? value : &table_)->origin + ": " + key, [&] { return convert(content); });
  }

 private:
  const Value& table_;
  Words asked_;
};

void expect_kind(const Value& value, Value::Kind kind);
/// Refuses a format version other than 1.
void check_schema(const Value& root);
/// One key of a config file, or of a profile's [settings].
SettingText setting_of(const Value& value);

}  // namespace launch::document
