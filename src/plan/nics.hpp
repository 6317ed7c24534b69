#pragma once

#include <vector>

#include "model/job_request.hpp"
#include "model/plan.hpp"

namespace launch {

/// The ports of the fastest fabric among `nics`.
std::vector<Nic> fastest_nics(std::vector<Nic> nics);

/// Rule 8: gives each rank the nearest ports, dividing equally near ones evenly.
void assign_nics(Plan& plan);

/// GASNet's choice instead: `hcas` ports per rank. For latency they are those of the rank's own package. For bandwidth
/// each package pairs a near port with a far one, since that is what puts both rails of a shared adapter to work.
void assign_hcas(Plan& plan, int hcas, HcaPolicy policy);

}  // namespace launch
