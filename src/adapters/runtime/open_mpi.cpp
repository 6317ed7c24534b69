#include "adapters/runtime/open_mpi.hpp"

#include <fmt/core.h>

#include "base/error.hpp"

namespace launch {

OpenMpiSettings open_mpi_settings(const MpiOptions& options, const Node& node) {
  OpenMpiSettings settings;
  const auto set = [&](const char* name, std::string value) {
    settings.parameters.emplace_back(name, std::move(value));
  };
  const std::string level = options.log_level ? std::to_string(*options.log_level) : "";
  switch (options.transport) {
    case Transport::ucx:
      set("pml", "ucx");
      set("spml", "ucx");
      set("osc", "ucx");
      // Open MPI 4.1 otherwise refuses UCX on a node without InfiniBand.
      set("pml_ucx_tls", "any");
      set("pml_ucx_devices", "any");
      if (options.log_level) {
        set("pml_ucx_verbose", level);
        set("spml_ucx_verbose", level);
      }
      break;
    case Transport::roce:
      set("pml", "ob1");
      set("btl", "openib,self,vader");
      set("btl_openib_cpc_include", "rdmacm");
      set("btl_openib_rroce_enable", "1");
      set("btl_openib_receive_queues",
          "P,65536,256,192,128:S,128,256,192,128:S,2048,1024,1008,64:S,12288,1024,1008,64:S,65536,1024,1008,64");
      break;
    case Transport::yalla: {
      set("pml", "yalla");
      const std::string first = node.nics.empty() ? "mlx5_0" : node.nics.front().name;
      const std::string port = contains(first, ":") ? first : first + ":1";
      settings.variables = {{"MXM_RDMA_PORTS", port}, {"MXM_IB_PORTS", port}};
      break;
    }
    case Transport::automatic:
      break;
  }
  if (options.log_level && options.transport != Transport::ucx) set("pml_base_verbose", level);
  // Open MPI 4's name, and Open MPI 5's.
  for (const char* name : {"ess_base_stream_buffering", "ompi_stream_buffering"}) {
    if (options.unbuffered) set(name, "0");
  }
  if (options.freeze) {
    set("mpi_abort_delay", "-1");
    settings.variables["UCX_HANDLE_ERRORS"] = "freeze";
  }
  // Open MPI refuses a parameter that is given twice, so the user's replaces ours.
  for (const auto& parameter : options.parameters) {
    const auto given = split_once(parameter, '=');
    std::erase_if(settings.parameters, [&](const auto& ours) { return ours.first == given.first; });
    settings.parameters.push_back(given);
  }
  return settings;
}

void check_transport(Transport transport, std::string_view ompi_info, const std::string& origin) {
  const auto component = [](Transport which) {
    return which == Transport::ucx ? "pml:ucx" : which == Transport::roce ? "btl:openib" : "pml:yalla";
  };
  const auto has = [&](Transport which) { return contains(ompi_info, fmt::format("mca:{}:", component(which))); };
  if (transport == Transport::automatic || !contains(ompi_info, "mca:pml:") || has(transport)) return;
  throw Error(fmt::format("{}: the transport {} needs the component {}, which this Open MPI lacks{}", origin,
                          name_of(transport), component(transport),
                          transport == Transport::ucx ? "" : " (Open MPI 5 has neither openib nor yalla)"),
              has(Transport::ucx) ? "use UCX: --transport ucx, or -u under mpi-launch.sh"
                                  : "load an Open MPI that was built with UCX, or let it choose with --transport auto");
}

}  // namespace launch
