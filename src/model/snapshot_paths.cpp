#include "model/snapshot_paths.hpp"
#include <fmt/core.h>
#include "base/lines.hpp"

namespace launch {

std::string snapshot_holding(std::string_view path) {
  const std::size_t store = path.find(snapshot_store_prefix);
  if (store == std::string_view::npos) return "";
  std::string_view rest = path.substr(store);
  const std::string_view store_name = take_until(rest, '/');
  if (take_until(rest, '/') != snapshots_in_store) return "";
  const std::string_view name = take_until(rest, '/');
  if (take_until(rest, '/') != workspace_name) return "";
  return fmt::format("{}{}/{}/{}", path.substr(0, store), store_name, snapshots_in_store, name);
}

std::string live_path(std::string_view path) {
  const std::string snapshot = snapshot_holding(path);
  if (snapshot.empty()) return std::string(path);
  path.remove_prefix(workspace_path(snapshot, "").size());
  return path.empty() ? "/" : std::string(path);
}

std::string workspace_path(std::string_view snapshot_directory, std::string_view live) {
  return fmt::format("{}/{}{}", snapshot_directory, workspace_name, live == "/" ? "" : live);
}

}  // namespace launch
