// A recursive descent over bash's grammar. It keeps no tree: it notes what its callers ask for as it passes.

#include "base/shell_syntax.hpp"

#include <algorithm>
#include <utility>

#include "base/command.hpp"
#include "base/command_words.hpp"

namespace launch {
namespace {

constexpr std::string_view word_ends = " \t\n;&|()<>";

/// Commands that read their arguments as shell text once more.
bool reads_words_again(std::string_view program) {
  static const Words names = {"eval", "let", "ssh", "trap", "watch", "parallel"};
  return contains(names, base_name(program));
}

/// As sh does in: echo TEXT | sh.
bool runs_its_input(const Words& command) {
  const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
  return !command.empty() && (is_shell(command.front()) || contains(Words{"parallel", "sbatch"}, command.front())) &&
         std::all_of(command.begin() + 1, command.end(), is_option);
}

class ShellScanner {
 public:
  explicit ShellScanner(std::string_view text) : text_(text) { syntax_.quoting.assign(text.size(), Quoting::other); }

  ShellSyntax run() {
    read_list_to("");
    return std::move(syntax_);
  }

 private:
  struct Word {
    std::string text;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  bool at_end() const { return at_ >= text_.size(); }
  bool sees(std::string_view start) const { return !at_end() && text_.substr(at_).starts_with(start); }
  bool sees_one_of(std::string_view characters) const {
    return !at_end() && contains(characters, text_.substr(at_, 1));
  }

  bool take(std::string_view start) {
    if (!sees(start)) return false;
    at_ += start.size();
    return true;
  }

  bool take_any(std::initializer_list<std::string_view> starts) {
    return std::any_of(starts.begin(), starts.end(), [this](std::string_view start) { return take(start); });
  }

  /// The next word as it is written, which is all that a keyword can be.
  std::string_view next_keyword() const {
    if (at_end()) return {};
    return text_.substr(at_, text_.find_first_of(word_ends, at_) - at_);
  }

  bool take_keyword(std::initializer_list<std::string_view> keywords) {
    const std::string_view word = next_keyword();
    return std::find(keywords.begin(), keywords.end(), word) != keywords.end() && take(word);
  }

  void give_up() {
    syntax_.is_whole = false;
    at_ = text_.size();
  }

  void mark(std::size_t begin, std::size_t end, Quoting quoting) {
    for (std::size_t i = begin; i < std::min(end, text_.size()); ++i) syntax_.quoting[i] = quoting;
  }

  std::size_t line_end() const { return std::min(text_.size(), text_.find('\n', at_)); }

  /// Where we are, or where the comment that we have just passed begins.
  std::size_t before_comment() const {
    std::size_t at = std::min(at_, text_.size());
    while (at > 0 && syntax_.quoting[at - 1] == Quoting::comment) --at;
    return at;
  }

  /// Passes blanks and a comment, but no line end.
  void skip_blanks() {
    while (take_any({" ", "\t", "\\\n"})) continue;
    if (!sees("#")) return;
    mark(at_, line_end(), Quoting::comment);
    at_ = line_end();
  }

  void skip_lines() {
    for (skip_blanks(); take("\n"); skip_blanks()) skip_here_documents();
  }

  void skip_here_documents() {
    for (const auto& delimiter : std::exchange(delimiters_, {})) {
      bool is_last = false;
      while (!is_last && !at_end()) {
        is_last = trim(text_.substr(at_, line_end() - at_)) == delimiter;
        at_ = line_end() + 1;
      }
    }
  }

  void read_list_to(std::string_view closer) {
    if (read_list() != closer) give_up();
  }

  void read_conditional_list_to(std::string_view closer) {
    ++conditions_;
    read_list_to(closer);
    --conditions_;
  }

  /// Reads commands, and returns the word or operator that closes them; empty at the end of the text.
  std::string_view read_list() {
    std::size_t begin = at_;  // Of the pipelines that && and || have joined.
    bool is_joined = false;
    for (skip_lines(); !at_end(); skip_lines()) {
      if (take_any({";;&", ";;", ";&"})) return ";;";
      if (take(")")) return ")";
      const std::string_view keyword = next_keyword();
      if (take_keyword({"fi", "done", "esac", "}"})) return keyword;
      if (take(";")) continue;
      if (take_keyword({"then", "elif", "else", "do"})) {
        is_in_condition_ = keyword == "elif";
        continue;
      }
      if (take_any({"&&", "||"})) {
        is_joined = true;
      } else if (sees("&") && !sees("&>")) {
        syntax_.jobs.push_back({begin, at_++});
      } else {
        if (!is_joined) begin = at_;
        is_joined = take_pipelines_prefix();
        if (!is_joined) read_pipeline(at_ > begin && is_test(begin));
      }
    }
    return "";
  }

  bool take_pipelines_prefix() {
    if (take_keyword({"!"})) {
      is_negated_ = true;
      return true;
    }
    if (!take_keyword({"time"})) return false;
    skip_blanks();
    take_keyword({"-p"});
    return true;
  }

  bool is_test(std::size_t at) const { return text_[at] == '[' || text_.substr(at).starts_with("test "); }

  void read_pipeline(bool is_conditional) {
    const bool is_tested = std::exchange(is_negated_, false) || is_in_condition_;
    const int outer_conditions = std::exchange(conditions_, conditions_ + (is_conditional ? 1 : 0));
    for (const std::size_t first = at_;; skip_lines()) {
      const std::size_t begin = at_;
      read_command();
      if (at_ == begin) return give_up();
      Words words = syntax_.commands.empty() ? Words{} : syntax_.commands.back().words;
      if (runs_its_input(words)) mark(first, begin, Quoting::other);
      const bool is_last = !sees("|") || sees("||");
      if (is_last && begin > first) syntax_.pipelines.push_back({first, before_comment(), is_tested, words});
      if (is_last) break;
      syntax_.stages.push_back({begin, at_, std::move(words)});
      take_any({"|&", "|"});
    }
    conditions_ = outer_conditions;
  }

  void read_command() {
    if (!enter()) return;
    const bool is_compound = read_compound_command();
    read_words_and_redirections(is_compound);
    --depth_;
  }

  /// Bounds the recursion.
  bool enter() {
    constexpr int deepest = 100;
    if (depth_ == deepest) give_up();
    if (at_end()) return false;
    ++depth_;
    return true;
  }

  bool read_compound_command() {
    if (sees("((")) {
      skip_brackets('(', ')');
    } else if (take("(")) {
      read_list_to(")");
    } else if (take_keyword({"{"})) {
      read_list_to("}");
    } else if (take_keyword({"if"})) {
      is_in_condition_ = true;
      read_conditional_list_to("fi");
    } else if (take_keyword({"while", "until"})) {
      is_in_condition_ = true;
      read_list_to("done");
    } else if (take_keyword({"for", "select"})) {
      read_for_loop();
    } else if (take_keyword({"case"})) {
      read_case();
    } else if (take_keyword({"[["})) {
      read_test();
    } else if (take_keyword({"function"})) {
      skip_blanks();
      read_word();
      read_function();
    } else if (take_keyword({"coproc"})) {
      give_up();
    } else {
      return false;
    }
    return true;
  }

  void read_for_loop() {
    skip_blanks();
    if (sees("((")) skip_brackets('(', ')');
    for (skip_blanks(); sees_word() && next_keyword() != "do"; skip_blanks()) read_word();
    read_list_to("done");
  }

  void read_case() {
    skip_blanks();
    read_word();
    skip_lines();
    if (!take_keyword({"in"})) return give_up();
    ++conditions_;
    std::string_view closer = ";;";
    while (closer == ";;") {
      skip_lines();
      closer = take_keyword({"esac"}) ? "esac" : read_case_branch();
    }
    --conditions_;
    if (closer != "esac") give_up();
  }

  std::string_view read_case_branch() {
    take("(");
    do {
      skip_blanks();
      read_word();
      skip_blanks();
    } while (take("|"));
    return take(")") ? read_list() : "";
  }

  /// Inside [[ ]] the operators mean other things, and some of them take their words for arithmetic.
  void read_test() {
    const std::size_t begin = at_;
    while (!take_keyword({"]]"})) {
      if (at_end()) return give_up();
      if (sees_word()) {
        read_word();
      } else {
        ++at_;
      }
    }
    mark(begin, at_, Quoting::other);
  }

  void read_function() {
    skip_blanks();
    if (take("(")) {
      skip_blanks();
      if (!take(")")) return give_up();
    }
    skip_lines();
    read_command();
  }

  void read_words_and_redirections(bool follows_compound) {
    SimpleCommand command{.is_conditional = conditions_ > 0};
    std::vector<Word> words;
    for (skip_blanks(); !at_end(); skip_blanks()) {
      if (read_redirection(command)) continue;
      if (sees("(") && words.size() == 1) return read_function();
      if (!sees_word() || follows_compound) break;
      Word word = read_word();
      const std::string name = split_once(replace_all(word.text, "+=", "="), '=').first;
      if (words.empty() && contains(word.text, "=") && is_variable_name(name)) {
        command.assignments.push_back(std::move(word.text));
      } else {
        command.words.push_back(word.text);
        words.push_back(std::move(word));
      }
    }
    if (!words.empty()) command.begin = words.front().begin;
    mark_inner_shell_texts(command.words, words);
    syntax_.commands.push_back(std::move(command));
  }

  void mark_inner_shell_texts(const Words& command, const std::vector<Word>& words) {
    for (const ShellText& inner : find_shell_texts(command))
      mark(words[inner.position].begin, words[inner.position].end, Quoting::other);
    for (const std::size_t at : program_places(command)) {
      if (reads_words_again(command[at])) mark(words[at].end, words.back().end, Quoting::other);
    }
  }

  bool read_redirection(SimpleCommand& command) {
    const std::size_t begin = at_;
    while (sees_one_of("0123456789")) ++at_;
    const bool is_here_document = sees("<<") && !sees("<<<");
    const bool is_output = sees(">") || sees("&>");
    const bool is_operator = !sees("<(") && !sees(">(") &&
                             take_any({"<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"});
    if (!is_operator) {
      at_ = begin;
      return false;
    }
    skip_blanks();
    if (!sees_word()) give_up();
    Word target = read_word();
    if (is_here_document) delimiters_.push_back(target.text);
    if (is_output) command.outputs.push_back(std::move(target.text));
    return true;
  }

  bool sees_word() const { return !at_end() && (!sees_one_of(word_ends) || sees("<(") || sees(">(")); }

  Word read_word() {
    Word word{.begin = at_};
    while (!at_end()) {
      const std::size_t begin = at_;
      const bool follows_operator = at_ > word.begin && contains("=?*+@!", text_.substr(at_ - 1, 1));
      if (sees("(") && follows_operator) {
        skip_brackets('(', ')');  // An array, or an extended pattern.
      } else if (!sees_word()) {
        break;
      } else if (take_any({"<(", ">("})) {
        read_list_to(")");
        syntax_.substitutions.push_back({begin + 2, at_ - 1});
      } else if (take("$'")) {
        skip_to('\'');
      } else {
        read_word_part(word.text);
        continue;
      }
      word.text += text_.substr(begin, at_ - begin);
    }
    word.end = at_;
    return word;
  }

  void read_word_part(std::string& word) {
    if (take("'")) {
      const std::size_t end = text_.find('\'', at_);
      if (end == std::string_view::npos) return give_up();
      mark(at_, end, Quoting::single_quotes);
      word += text_.substr(at_, end - at_);
      at_ = end + 1;
    } else if (take("\"")) {
      while (!at_end() && !sees("\"")) read_character_or_expansion(word, Quoting::double_quotes);
      if (!take("\"")) give_up();
    } else {
      read_character_or_expansion(word, Quoting::none);
    }
  }

  void read_character_or_expansion(std::string& word, Quoting quoting) {
    const std::size_t begin = at_;
    if (take("\\")) {
      if (!at_end()) word += text_[at_++];
      return;
    }
    if (take("`")) {
      skip_to('`');
    } else if (take("$")) {
      read_expansion();
    } else {
      syntax_.quoting[at_++] = quoting;
    }
    word += text_.substr(begin, at_ - begin);
  }

  void read_expansion() {
    if (!enter()) return;
    if (sees("((")) {
      skip_brackets('(', ')');
    } else if (sees("{")) {
      skip_brackets('{', '}');
    } else if (sees("[")) {
      skip_brackets('[', ']');
    } else if (take("(")) {
      read_list_to(")");
    } else if (sees_one_of("%$#")) {
      ++at_;  // A quote directly after $ would mean something else.
    }
    --depth_;
  }

  /// To the next `closer` that has no backslash before it.
  void skip_to(char closer) {
    while (!at_end() && text_[at_] != closer) at_ += sees("\\") ? 2 : 1;
    if (!take({&closer, 1})) give_up();
  }

  void skip_brackets(char opener, char closer) {
    const std::size_t begin = at_;
    std::string unused;
    int open = 0;
    do {
      if (at_end()) return give_up();
      open += text_[at_] == opener ? 1 : 0;
      open -= text_[at_] == closer ? 1 : 0;
      read_word_part(unused);
    } while (open > 0);
    mark(begin, at_, Quoting::other);
  }

  std::string_view text_;
  std::size_t at_ = 0;
  int depth_ = 0;
  int conditions_ = 0;
  bool is_in_condition_ = false;  ///< Between an if and its then, or a while and its do.
  bool is_negated_ = false;
  Words delimiters_;  ///< Of the here-documents that start on the next line.
  ShellSyntax syntax_;
};

}  // namespace

ShellSyntax scan_shell_text(std::string_view text) { return ShellScanner(text).run(); }

std::string without_braces(std::string_view word) { return replace_all(replace_all(word, "${", "$"), "}", ""); }

}  // namespace launch
