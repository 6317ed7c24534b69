#include "remote/protocol.hpp"

namespace launch {
namespace {

/// No word of a command line has a NUL.
std::string packed(const Words& words) { return words.empty() ? "" : join(words, std::string_view("\0", 1)) + '\0'; }

Words unpacked(const std::string& text) {
  Words words = split(text, '\0');
  words.pop_back();
  return words;
}

template <typename State, typename Field>
void state_fields(State& state, Field field) {
  for (auto* text : {&state.snapshot, &state.id, &state.name, &state.platform, &state.scheduler, &state.spec,
                     &state.directory, &state.state, &state.status, &state.elapsed_seconds}) {
    field(*text);
  }
}

}  // namespace

Words words_of_command(const RemoteCommand& command) {
  Words words = {packed(command.words),    packed(command.verb_words.value_or(Words{})),
                 packed(command.runs),     packed(command.new_flags),
                 command.directory,        command.host,
                 packed(command.variables)};
  for (const int number :
       {int{command.verb_words.has_value()}, static_cast<int>(command.input), int{command.wants_drawing},
        int{command.has_own_binary}, command.output_size.rows, command.output_size.columns, command.errors_size.rows,
        command.errors_size.columns, int{command.has_one_output}}) {
    words.push_back(std::to_string(number));
  }
  return words;
}

RemoteCommand command_from(const Message& message) {
  const auto number = [&](int position) { return static_cast<int>(message.number(position)); };
  RemoteCommand command{.words = unpacked(message.word(0)),
                        .runs = unpacked(message.word(2)),
                        .variables = unpacked(message.word(6)),
                        .new_flags = unpacked(message.word(3)),
                        .directory = message.word(4),
                        .host = message.word(5),
                        .input = static_cast<RemoteCommand::Input>(number(8)),
                        .wants_drawing = number(9) != 0,
                        .has_own_binary = number(10) != 0,
                        .has_one_output = number(15) != 0,
                        .output_size = {number(11), number(12)},
                        .errors_size = {number(13), number(14)}};
  if (number(7) != 0) command.verb_words = unpacked(message.word(1));
  return command;
}

Words words_of_state(const RemoteState& state) {
  Words words;
  state_fields(state, [&](const std::string& text) { words.push_back(text); });
  return words;
}

RemoteState state_from(const Words& words) {
  RemoteState state;
  auto word = words.begin();
  state_fields(state, [&](std::string& text) {
    if (word != words.end()) text = *word++;
  });
  return state;
}

void send_blocks(Link& link, const std::function<void(const sys::TakeBlock&)>& bytes) {
  bytes([&](std::string_view block) { link.send("block", {std::string(block)}); });
  link.send("end");
}

void receive_blocks(Link& link, const sys::TakeBlock& take) {
  for (Message message = link.receive(); message.kind != "end"; message = link.receive()) {
    if (message.kind != "block") throw protocol_error(message);
    take(message.word(0));
  }
}

}  // namespace launch
