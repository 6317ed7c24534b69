#include "remote/transfer.hpp"
#include <fmt/core.h>
#include "base/paths.hpp"
#include "remote/progress.hpp"
#include "remote/protocol.hpp"
#include "snapshot/content_id.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

/// With ~ and a variable at its start filled in.
std::string expanded_directory(const std::string& setting, const Environment& environment) {
  auto [first, rest] = split_once(setting, '/');
  if (first == "~") first = "$HOME";
  if (!first.starts_with('$'))
    return setting.starts_with('/') ? setting : path_in(value_of(environment, "HOME"), setting);
  std::erase_if(first, [](char c) { return c == '$' || c == '{' || c == '}'; });
  const std::string value = value_of(environment, first);
  if (!value.starts_with('/')) {
    throw Error(fmt::format("remote-dir is {}, and {} is no directory in a login there", in_quotes(setting), first),
                "write the path out");
  }
  return path_in(value, rest);
}

/// The user may have come into the project by a link, and then writes its paths that way.
Words names_of_root(const std::string& root) {
  const std::string named = sys::name_in_pwd(root);
  return named != root ? Words{root, named} : Words{root};
}

void receive_pages(Link& link, const Store& store, const std::string& tree) {
  Words lacking = store.pages_in(tree);
  std::erase_if(lacking, [&](const std::string& page) { return store.has_bytes(page); });
  link.send("want", lacking);
  for (const std::string& page : lacking) {
    sys::remove_file(store.object_path(page));  // It may be there, and damaged.
    const Message message = link.expect("page");
    if (store.add_bytes(message.word(0)) != page) throw protocol_error(message);
  }
}

void receive_files(Link& link, const Store& store, const FrozenFiles& files, sys::Claim& claim) {
  std::map<std::string, const FrozenFile*> lacking;
  for (const auto& [path, file] : files) {
    if (!store.has(file)) lacking[file.object()] = &file;
    claim.renew();
  }
  Words objects;
  for (const auto& [object, file] : lacking) objects.push_back(object);
  link.send("want", objects);
  const auto bytes = [&](const sys::TakeBlock& take) {
    receive_blocks(link, [&](std::string_view block) {
      take(block);
      claim.renew();
    });
  };
  for (const auto& [object, file] : lacking) {
    if (store.add(*file, bytes) != *file) throw protocol_error({"block"});
  }
}

Snapshot receive_into(const Store& store, Link& link, const Message& request, const std::string& root) {
  std::optional<Snapshot> snapshot = parse_snapshot(request.word(2));
  if (!snapshot || !snapshot->was_sent() || !is_plain_relative(request.word(0)) || contains(request.word(0), "/"))
    throw protocol_error(request);
  sys::Claim claim = store.claim();
  store.add_bytes(request.word(3));
  receive_pages(link, store, snapshot->tree);
  receive_files(link, store, store.read_tree(snapshot->tree), claim);

  snapshot->working_directory = path_in(root, path_below(snapshot->working_directory, snapshot->root));
  snapshot->root = root;

  sys::make_directories(snapshot->working_directory);
  save_snapshot(*snapshot, store, request.word(0));
  return std::move(*snapshot);
}

}  // namespace

std::string remote_project_directory(const std::string& setting, const std::string& sender_root,
                                     const Environment& environment) {
  if (!setting.empty()) return plain_path(expanded_directory(setting, environment));
  const std::string scratch = value_of(environment, "SCRATCH");
  // Two projects of one name must not share their results.
  return plain_path(fmt::format("{}/launch-projects/{}-{}",
                                scratch.starts_with('/') ? scratch : value_of(environment, "HOME"),
                                base_name(sender_root), id_of_bytes(sender_root).substr(0, 6)));
}

SentPlaces send_snapshot(Link& link, const std::string& host, const Snapshot& snapshot,
                         const std::string& remote_directory, const Words& expected) {
  const Store store = snapshot.store();
  Snapshot sent{.root = snapshot.root,
                .working_directory = snapshot.working_directory,
                .tree = snapshot.tree,
                .taken = snapshot.taken,
                .revision = snapshot.revision,
                .sent_from = names_of_root(snapshot.root)};
  Words request = {base_name(snapshot.directory), remote_directory, snapshot_text(sent),
                   store.read_bytes(snapshot.tree)};
  append(request, expected);
  link.send("snapshot", request);
  link.flush();

  // It gets nothing but what this snapshot has.
  const Words pages = store.pages_in(snapshot.tree);
  const Message wanted_pages = link.expect("want");
  for (const std::string& page : wanted_pages.words) {
    if (!contains(pages, page)) throw protocol_error(wanted_pages);
    link.send("page", {store.read_bytes(page)});
  }
  link.flush();
  std::map<std::string, FrozenFile> by_object;
  for (auto& [path, file] : store.read_tree(snapshot.tree)) by_object[file.object()] = file;
  const Message wanted = link.expect("want");
  std::int64_t bytes = 0;
  for (const std::string& object : wanted.words) {
    if (!by_object.contains(object)) throw protocol_error(wanted);
    bytes += by_object[object].size;
  }

  TransferProgress progress("sending to " + host, size_of(wanted.words), bytes);
  for (const std::string& object : wanted.words) {
    send_blocks(link, [&](const sys::TakeBlock& take) {
      store.read(by_object[object], [&](std::string_view block) {
        if (sys::has_stop_signal()) throw LinkLost();
        take(block);
        progress.add(size_of(block));
      });
    });
  }
  const Message ready = link.expect("ready");
  const Words lacking(ready.words.begin() + std::min(2, size_of(ready.words)), ready.words.end());
  log::note(
      fmt::format("sent {}; the project's data and results are in {}:{}", progress.total_text(), host, ready.word(0)));
  return {ready.word(0), ready.word(1), lacking};
}

Snapshot receive_snapshot(Link& link, const Message& request, const Environment& environment) {
  const std::optional<Snapshot> sent = parse_snapshot(request.word(2));
  if (!sent) throw protocol_error(request);
  const std::string directory = remote_project_directory(request.word(1), sent->root, environment);
  if (!sys::try_make_directories(directory)) {
    throw sys::system_error("create " + directory, "free some space there, or name another place with --remote-dir");
  }
  const std::string root = sys::real_path(directory);
  const Store store = Store::in(root);
  try {
    return receive_into(store, link, request, root);
  } catch (const LinkLost&) {
    throw;  // What has come need not be sent again.
  } catch (const Error&) {
    sweep_store(store);
    throw;
  }
}

}  // namespace launch
