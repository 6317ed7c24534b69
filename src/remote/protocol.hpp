// What the launch that the user typed, the client, says to the one on the other machine, the server. Both are of one
// build, so this is private. After `hello` each way, the client makes one request:
//
//     [snapshot -> want, objects... -> ready] [attach...] run -> out, state... -> exit
//     pull -> listing, fetch -> files...
//
// While a command runs, the client may send `signal`, `alive`, and `input` for each `more`. The server may answer
// anything with `error`.

#pragma once

#include <string>
#include "remote/link.hpp"
#include "sys/file_tree.hpp"
#include "sys/terminal.hpp"

namespace launch {

constexpr const char* serve_word = "serve";
constexpr const char* protocol_version = "1";

/// The server gives the connection up after so long without a byte, and the client sends `alive` well within that.
constexpr double link_patience_seconds = 45;
constexpr double alive_interval_seconds = 5;

/// A command line for the other machine.
struct RemoteCommand {
  enum class Input { none, file, pipe };

  Words words;  ///< All that follows "launch".
  /// For a verb: the words after it, where they differ from those typed. A run is named as in `runs`.
  std::optional<Words> verb_words;
  Words runs;                                  ///< Those that it is about, by the directories of their snapshots.
  Words variables;                             ///< NAME=VALUE, for settings of ours.
  Words new_flags;                             ///< NAME=VALUE, each in place of the flags of that name.
  std::string directory;                       ///< Where it was typed, below the project's root.
  std::string host;                            ///< As the client names the server.
  Input input = Input::none;                   ///< A file has been attached as "stdin".
  bool wants_drawing = false;                  ///< For --svg.
  bool has_own_binary = false;                 ///< --node-binary named the launch that serves.
  bool has_one_output = false;                 ///< Both streams go to one place, so their order shows.
  sys::TerminalSize output_size, errors_size;  ///< No columns where that stream is no terminal.
};

Words words_of_command(const RemoteCommand& command);
RemoteCommand command_from(const Message& message);

/// What the server knows of a run without asking its scheduler.
struct RemoteState {
  std::string snapshot;  ///< Its name, which the client chose.
  std::string id, name, platform, scheduler, spec, directory;
  std::string state = "unknown";
  std::string status;  ///< Empty until it has ended.
  std::string elapsed_seconds;

  friend bool operator==(const RemoteState&, const RemoteState&) = default;
};

Words words_of_state(const RemoteState& state);
RemoteState state_from(const Words& words);

/// A file's bytes go as `block` messages, and then `end`.
void send_blocks(Link& link, const std::function<void(const sys::TakeBlock&)>& bytes);
void receive_blocks(Link& link, const sys::TakeBlock& take);

}  // namespace launch
