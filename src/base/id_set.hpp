#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace launch {

/// A set of the operating system's CPU or NUMA node numbers, in ascending order.
class IdSet {
 public:
  IdSet() = default;
  IdSet(std::initializer_list<int> ids) : IdSet(std::vector<int>(ids)) {}
  explicit IdSet(std::vector<int> ids);

  /// Reads the kernel's list form, "0-3,8", and ranges with a step, "0-84:4". Empty text is the empty set.
  static IdSet parse(std::string_view text);
  std::string to_string() const;
  /// The same for people: a long list is cut short, and counted.
  std::string brief_text() const;

  bool empty() const { return ids_.empty(); }
  int size() const { return static_cast<int>(ids_.size()); }
  int front() const { return ids_.front(); }
  int back() const { return ids_.back(); }
  auto begin() const { return ids_.begin(); }
  auto end() const { return ids_.end(); }

  bool contains(int id) const;
  bool includes(const IdSet& other) const;
  bool intersects(const IdSet& other) const;
  void insert(int id);
  void insert(const IdSet& other);

  friend IdSet operator&(const IdSet& a, const IdSet& b);
  friend IdSet operator-(const IdSet& a, const IdSet& b);
  friend bool operator==(const IdSet& a, const IdSet& b) { return a.ids_ == b.ids_; }

 private:
  std::vector<int> ids_;
};

}  // namespace launch
