#include "compose/domain_count.hpp"

#include <fmt/core.h>

#include "compose/layout.hpp"
#include "model/job_file.hpp"
#include "model/own_files.hpp"

namespace launch {

bool lacks_domain_count(const Target& target) {
  return target.request.spec.per == RanksPer::numa && target.type.knowledge == Knowledge::counted &&
         target.site.numa_domains == 0;
}

Error unknown_domain_count(const Spec& spec) {
  return Error(fmt::format("SPEC {}: the scheduler does not say how many NUMA domains its nodes have", spec.text),
               "give a number of ranks, or socket; or make a profile with: launch platform capture");
}

Composition compose_for_any_domains(const Target& target, const Layout& layout,
                                    const std::function<Composition(const Target&, const Layout&)>& compose) {
  const JobRequest& request = target.request;
  // Any other needs the count before its driver starts, to size its request or its files.
  const bool can_stay_open = target.place.mode() == JobMode::batch && layout.resources.whole_nodes &&
                             !request.traits.reports_binding && request.shape.total_ranks == 0;
  if (!can_stay_open) throw unknown_domain_count(request.spec);
  Composition result = compose(target, layout);
  result.shape.takes_advice = false;
  const Node& node = target.type.node;
  for (const int domains : {1, 2, 3, 4, 6, 8, 12, 16}) {
    if (domains > size_of(node.cores)) break;
    Target other = target;
    other.type.node = estimated_node(domains, size_of(node.cores), target.type.threads_per_core, size_of(node.gpus),
                                     memory_mib_of(node));
    try {
      result.files[job_file_for_domains + std::to_string(domains)] =
          compose(other, lay_out(other)).files.at(job_file_name);
    } catch (const Error&) {
      continue;  // So many ranks do not fit the request. If the node has that many, its driver says so.
    }
  }
  return result;
}

}  // namespace launch
