#include "bind/lone_pmi.hpp"

namespace launch {

std::optional<std::string> LonePmi::answer(const std::string& request) {
  static const Environment fixed = {{"get_maxes", "maxes kvsname_max=256 keylen_max=64 vallen_max=1024"},
                                    {"get_appnum", "appnum appnum=0"},
                                    {"get_my_kvsname", "my_kvsname kvsname=alone"},
                                    {"get_universe_size", "universe_size size=1"},
                                    {"barrier_in", "barrier_out"},
                                    {"finalize", "finalize_ack"}};
  Environment fields;
  for (const auto& word : split_on_space(request)) fields.insert(split_once(word, '='));
  const std::string& command = fields["cmd"];
  if (command == "init" && fields["pmi_version"] == "1") {
    values_ = {{"PMI_process_mapping", "(vector,(0,1,1))"}};
    return "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n";
  }
  if (command == "put") {
    values_[fields["key"]] = fields["value"];
    return "cmd=put_result rc=0 msg=success\n";
  }
  if (command == "get" && !values_.contains(fields["key"]))
    return "cmd=get_result rc=-1 msg=key_not_found value=unknown\n";
  if (command == "get") return "cmd=get_result rc=0 msg=success value=" + values_[fields["key"]] + "\n";
  return fixed.contains(command) ? std::optional("cmd=" + fixed.at(command) + "\n") : std::nullopt;
}

}  // namespace launch
