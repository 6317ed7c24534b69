#include "settings/verb.hpp"

namespace launch {

std::string VerbCall::word() const { return words.empty() ? "" : words.front(); }

Invocation invocation_of_work(const VerbCall& call) {
  Invocation invocation = call.invocation;
  invocation.verb = call.verb->name;
  if (call.words.empty()) return invocation;
  if (call.verb->takes == Takes::spec_then_program) {
    invocation.spec = call.word();
  } else {
    invocation.verb_words = {call.word()};
  }
  invocation.program.assign(call.words.begin() + 1, call.words.end());
  return invocation;
}

}  // namespace launch
