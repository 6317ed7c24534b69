#include "work/script/script_text.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/command_words.hpp"
#include "base/error.hpp"
#include "base/lines.hpp"
#include "base/shell_syntax.hpp"
#include "compose/script_check.hpp"

namespace launch {

namespace {

/// What follows one of `marks` at the start of `line`; nothing where it has none.
std::optional<std::string_view> after_mark(std::string_view line, const Words& marks) {
  for (const std::string& mark : marks) {
    if (line.starts_with(mark)) return line.substr(mark.size());
  }
  return std::nullopt;
}

std::string_view without_comment(std::string_view options) {
  char quote = 0;
  for (std::size_t at = 0; at < options.size(); ++at) {
    const char c = options[at];
    if (c == '\\') {
      ++at;
    } else if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '#') {
      return options.substr(0, at);
    }
  }
  return options;
}

Words words_of_directive(std::string_view options) {
  try {
    return split_shell_words(without_comment(options));
  } catch (const Error&) {
    return split_on_space(options);  // The scheduler judges its quotes.
  }
}

/// Follows here-documents and strings in three quotes, line by line, in a script whose language we do not read.
class LongTexts {
 public:
  bool is_open() const { return !end_.empty(); }

  void add(std::string_view line) {
    if (is_open()) {
      if (is_string_ ? contains(line, end_) : replace_all(trim(line), "'", "") == end_) end_.clear();
    } else if (!trim(line).starts_with('#')) {
      look_for_start(line);
    }
  }

 private:
  void look_for_start(std::string_view line) {
    for (const char* quotes : {R"(""")", "'''"}) {
      is_string_ = contains(line, quotes) && line.find(quotes) == line.rfind(quotes);
      if (!is_string_) continue;
      end_ = quotes;
      return;
    }
    const std::size_t arrows = line.find("<<");
    if (arrows == std::string_view::npos) return;
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" -~\\'\"", arrows + 2)));
    const std::string_view word = line.substr(0, line.find_first_of(" \t'\";|)>"));
    if (is_variable_name(word)) end_ = word;
  }

  std::string end_;
  bool is_string_ = false;
};

/// Goes through the lines as the scheduler will.
class DirectiveReader {
 public:
  DirectiveReader(std::string text, const std::string& name, const Scheduler& scheduler)
      : text_(std::move(text)), name_(name), scheduler_(scheduler), syntax_(scheduler.batch_scripts()->syntax) {}

  ScriptText run() {
    for (std::string_view rest = text_; !rest.empty(); ++number_) {
      const std::size_t offset = text_.size() - rest.size();
      std::string line(take_until(rest, '\n'));
      const std::size_t size = text_.size() - rest.size() - offset;
      const bool has_end = size > line.size();
      read_line(line, offset);
      script_.text += has_end ? line + "\n" : line;
    }
    if (script_.header.empty()) throw without_directives();
    script_.first_command = first_command_;
    return std::move(script_);
  }

 private:
  void read_line(std::string& line, std::size_t offset) {
    const std::string content(trim(line));
    auto options = after_mark(content, syntax_.marks);
    const std::size_t first_word = std::min(content.size(), content.find_first_not_of("#/;%! \t"));
    if (!options) options = after_mark(std::string_view(content).substr(first_word), syntax_.tags);
    const bool is_indented = !line.starts_with('#');
    if (is_continued_) return take_directive(line, content);
    if (options && first_command_ == 0 && (!is_indented || syntax_.may_be_indented))
      return take_directive(line, *options);

    if (is_directive(content) && !is_text(offset + line.find('#'))) {
      if (options) throw ignored(content);
      if (foreign_.empty()) foreign_ = fmt::format("line {} has {}", number_, in_quotes(content));
      if (first_command_ == 0 && after_mark(line, syntax_.borrowed_marks)) script_.borrowed.push_back(line);
    }
    long_texts_.add(line);
    const bool is_command = !content.empty() && !content.starts_with('#') && !(syntax_.continues && content[0] == ':');
    const bool may_end_directives = !syntax_.may_start_late || !script_.header.empty();
    if (is_command && may_end_directives && first_command_ == 0) first_command_ = number_;
  }

  void take_directive(std::string& line, std::string_view options) {
    is_continued_ = syntax_.continues && options.ends_with('\\');
    const Words words = words_of_directive(options.substr(0, options.size() - (is_continued_ ? 1 : 0)));
    for (const std::string& word : words) {
      if (!contains(syntax_.jobless_options, word)) continue;
      throw Error(fmt::format("{}:{}: with {}, no batch job would come of it", name_, number_, word),
                  "remove that option");
    }
    for (const std::string& option : syntax_.reply_options) {
      const std::size_t at = replace_all(line + " ", "\t", " ").find(" " + option + " ");
      const bool is_given = contains(words, split(option, ' ').back()) && at != std::string::npos;
      if (is_given) line.erase(at, option.size() + 1);
    }
    append(script_.directives, words);
    script_.header += line + "\n";
  }

  /// Whether the # at `offset` is a part of a here-document or a string.
  bool is_text(std::size_t offset) {
    if (first_command_ == 0 && !syntax_.may_start_late) return false;
    if (!shell_) {
      const Words interpreter = interpreter_of(text_);
      const Words words = split_on_space(join(interpreter, " "));
      const bool is_shell = words.empty() || std::any_of(words.begin(), words.end(), is_posix_shell);
      shell_ = is_shell ? scan_shell_text(text_) : ShellSyntax{.is_whole = false};
    }
    return shell_->is_whole ? shell_->quoting.at(offset + 1) != Quoting::comment : long_texts_.is_open();
  }

  Error ignored(const std::string& directive) const {
    const std::string fact =
        fmt::format("{}, line {}: {} would ignore {}", name_, number_, scheduler_.traits.title, in_quotes(directive));
    if (first_command_ == 0) return {fact + ", since it is indented", "remove the space before it, or remove the line"};
    return {fmt::format("{}, since line {} has a command", fact, first_command_),
            "move it above the first command, or remove the line"};
  }

  Error without_directives() const {
    const std::string fact = fmt::format("{} has no {} lines of its own, and the scheduler here is {}", name_,
                                         syntax_.marks.front(), scheduler_.traits.title);
    if (foreign_.empty())
      return {fact, "run it with its interpreter, or as a job's program: launch 1 --runtime none FILE"};
    return {fact + "; " + foreign_, "write its directives for this scheduler, or give SPEC and options in their place"};
  }

  const std::string text_;
  const std::string& name_;
  const Scheduler& scheduler_;
  const DirectiveSyntax& syntax_;
  ScriptText script_;
  int number_ = 1;
  int first_command_ = 0;  ///< Its line.
  bool is_continued_ = false;
  std::string foreign_;  ///< The first directive for another scheduler, in words.
  LongTexts long_texts_;
  std::optional<ShellSyntax> shell_;
};

std::string with_unix_lines(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return contains(bytes, "\n") ? replace_all(bytes, "\r\n", "\n") : replace_all(bytes, "\r", "\n");
}

}  // namespace

ScriptText read_script(std::string_view bytes, const std::string& name, const Scheduler* scheduler) {
  if (bytes.find('\0') != std::string_view::npos) {
    throw Error(name + " has NUL bytes, so it is UTF-16, or is not text", "save it as UTF-8");
  }
  if (scheduler == nullptr || scheduler->batch_scripts() == nullptr) {
    throw Error(name + " is a batch script, and this machine has no scheduler that launch can give it to",
                "submit it on a cluster. To run its commands here, run it with its interpreter, as in: bash " +
                    shell_word(name));
  }
  return DirectiveReader(with_unix_lines(bytes), name, *scheduler).run();
}

Words interpreter_of(std::string_view text) {
  if (!text.starts_with("#!")) return {};
  const std::string_view line = trim(text.substr(2, text.find('\n') - 2));
  const std::size_t space = line.find_first_of(" \t");
  if (space == std::string_view::npos) return {std::string(line)};
  return {std::string(line.substr(0, space)), std::string(trim(line.substr(space)))};
}

}  // namespace launch
