#pragma once

#include "drive/driving.hpp"
#include "runs/history.hpp"
#include "runs/repeating.hpp"
#include "settings/settings.hpp"
#include "settings/verb.hpp"
#include "work/work.hpp"

namespace launch {

/// All that the rest of launch knows of a kind of work. It needs the first three members; the others may be left out.
struct Kind {
  std::string_view name;  ///< It is stored with each run, so it never changes. The rules in settings/rules.cpp use it.
  /// What asks for this kind, for messages: "--tasks", or "launch tune". Empty where the request does not.
  std::string (*asked_by)(const Request& request) = nullptr;
  std::unique_ptr<Work> (*build)(const Request& request) = nullptr;

  std::vector<Setting> (*settings)() = nullptr;  ///< Its own. Each gets a flag, a variable, a config key and help.
  std::vector<Verb> (*verbs)() = nullptr;        ///< That start it. Invocation::verb then has the name.
  /// May change the words of any request that starts or plans work, before settings are read.
  Invocation (*complete)(Invocation invocation) = nullptr;
  Scope scope = Scope::all;  ///< Of the rules that hold for it. With `placement` it ignores the other kinds.
  /// A kind whose settings it uses too. A request that asks for any other as well is refused.
  std::string_view holds;

  const Driving* driving = nullptr;
  const History* history = nullptr;
  const Repeating* repeating = nullptr;

  /// A verb that only its jobs call, through JobTraits::own_words or JobTraits::runner.
  std::string_view own_verb;
  /// Returns the exit status; or nothing for words that a person must have typed by mistake.
  std::optional<int> (*run_own_verb)(const Words& words) = nullptr;
};

/// As Kind::build, for a class that is made from the request alone.
template <typename SomeWork>
std::unique_ptr<Work> build_work(const Request& request) {
  return std::make_unique<SomeWork>(request);
}

#define LAUNCH_KIND(function) const Kind& function();
#include "work/kinds.def"
#undef LAUNCH_KIND

}  // namespace launch
