// Looks things up in the table of kinds, for the parts that declare these functions. None of them names a kind.

#include <algorithm>
#include <array>

#include "work/kind.hpp"

namespace launch {
namespace {

const auto& all_kinds() {
  static const std::array kinds = {
#define LAUNCH_KIND(function) &function(),
#include "work/kinds.def"
#undef LAUNCH_KIND
  };
  return kinds;
}

/// Null for the kind of a later release.
const Kind* find_kind(std::string_view name) {
  for (const Kind* kind : all_kinds()) {
    if (kind->name == name) return kind;
  }
  return nullptr;
}

/// The plain part stands in where there is no other.
template <typename Part>
const Part& part_of(const Kind* kind, const Part* Kind::*member) {
  static const Part plain{};
  return kind != nullptr && kind->*member != nullptr ? *(kind->*member) : plain;
}

/// The same words might run something else here.
class LaterRepeating : public Repeating {
 public:
  Invocation words_of(const Record& record, const Recipe& /*recipe*/, const Changes& /*changes*/) const override {
    throw Error(run_name(record) + " is a kind of run that this launch does not know: " + record.work,
                "upgrade launch");
  }
};

template <typename Item>
std::vector<Item> gathered(std::vector<Item> (*Kind::*member)()) {
  std::vector<Item> all;
  for (const Kind* kind : all_kinds()) {
    if (kind->*member == nullptr) continue;
    const std::vector<Item> own = (kind->*member)();
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

/// What they ask for would be dropped.
void refuse_other_kinds(const Request& request, const Kind& chosen, const std::string& origin) {
  for (const Kind* other : all_kinds()) {
    if (other == &chosen || other->name == chosen.holds || other->name == plain_work) continue;
    const std::string others_origin = other->asked_by(request);
    if (!others_origin.empty()) throw Error(others_origin + " cannot be used with " + origin, "give one of them");
  }
}

}  // namespace

std::vector<Setting> settings_of_kinds() { return gathered(&Kind::settings); }

std::vector<Verb> verbs_of_kinds() { return gathered(&Kind::verbs); }

const Driving& driving_of(const Job& job) {
  if (const Kind* kind = find_kind(job.work)) return part_of(kind, &Kind::driving);
  throw Error("the job is a kind of run that this launch does not know: " + job.work,
              "use the launch that submitted it, also as --node-binary", exit_status::failed);
}

const History& history_of(const Record& record) { return part_of(find_kind(record.work), &Kind::history); }

const Repeating& repeating_of(const Record& record) {
  static const LaterRepeating later;
  const Kind* kind = find_kind(record.work);
  return kind != nullptr ? part_of(kind, &Kind::repeating) : later;
}

Request request_for_work(Invocation invocation) {
  // From the last to the first, so that the kind that wins has the last word.
  std::for_each(all_kinds().rbegin(), all_kinds().rend(), [&](const Kind* kind) {
    if (kind->complete != nullptr) invocation = kind->complete(std::move(invocation));
  });
  return make_request(invocation);
}

std::unique_ptr<const Work> make_work(const Request& request, Scope scope) {
  for (const Kind* kind : all_kinds()) {
    const std::string origin = kind->asked_by(request);
    if (origin.empty()) continue;
    const Scope own_scope = std::min(scope, kind->scope);
    check_rules(request, {kind->name, origin}, own_scope);
    if (own_scope == Scope::all) refuse_other_kinds(request, *kind, origin);
    std::unique_ptr<Work> work = kind->build(request);
    work->kind_ = kind->name;
    return work;
  }
  throw std::logic_error("no kind of work takes this request");
}

std::optional<int> run_verb_of_kind(const std::string& verb, const Words& words) {
  for (const Kind* kind : all_kinds()) {
    if (kind->run_own_verb != nullptr && kind->own_verb == verb) return kind->run_own_verb(words);
  }
  return std::nullopt;
}

}  // namespace launch
