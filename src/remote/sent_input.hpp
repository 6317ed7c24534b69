#pragma once

#include "remote/protocol.hpp"
#include "settings/request.hpp"

namespace launch {

/// A file that goes with a command, and is no part of its snapshot.
struct Attachment {
  std::string setting;  ///< That names it; or "stdin".
  std::string name;
  sys::Descriptor file;  ///< It is sent from its offset on, which stays where it is.
};

/// What a command for another machine is given to read.
struct SentInput {
  std::vector<Attachment> attachments;
  RemoteCommand::Input input = RemoteCommand::Input::none;
  bool streams = false;  ///< Our standard input is passed on as it comes.
};

/// Those that name a file which launch itself reads.
constexpr std::array input_settings = {"input", "tasks", "table"};

/// Whether the file that this setting names is sent. Any other is looked for on the other machine, as large data should
/// be.
bool is_sent_along(const std::string& setting, const std::string& path);

/// `flags` are the settings that may name a file here. One that `is_frozen` travels with the code.
/// With `reads_input`, the job takes data on standard input.
SentInput gather_input(const std::vector<SettingText>& flags, bool reads_input,
                       const std::function<bool(const std::string&)>& is_frozen);

void send_attachments(Link& link, const SentInput& input);

}  // namespace launch
