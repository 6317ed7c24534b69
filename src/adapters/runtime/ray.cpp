#include <fmt/core.h>

#include "adapters/runtime/meeting.hpp"

namespace launch {
namespace {

/// What each rank runs. Its arguments are the rank's memory in MiB, or 0, and then the program.
constexpr const char* ray_node_script = R"py(import fcntl, glob, os, shutil, socket, subprocess, sys, tempfile, time
env = os.environ
is_head, size = env["LAUNCH_RANK"] == "0", int(env["LAUNCH_SIZE"])
if not shutil.which("ray"):
    sys.exit("launch: error: ray is not on PATH; load it with --setup")
host, port = env["RAY_ADDRESS"].rsplit(":", 1)
cpus = env.get("OMP_NUM_THREADS", "").split(",")[0] or str(len(os.sched_getaffinity(0)))
if env.get("OMP_NUM_THREADS") == env.get("LAUNCH_THREADS"):
    env.pop("OMP_NUM_THREADS", None)  # Ray sets it for each task.
start = ["ray", "start", "--block", "--disable-usage-stats", "--num-cpus", cpus, "--min-worker-port=0", "--max-worker-port=0",
         "--dashboard-agent-listen-port=0"] + (["--num-gpus", env["LAUNCH_RAY_GPUS"]] if "LAUNCH_RAY_GPUS" in env else [])
if memory := int(sys.argv[1]) << 20:
    store = max(100 << 20, min(memory * 3 // 10, shutil.disk_usage("/dev/shm").free * 9 // 10 // int(env["LAUNCH_LOCAL_SIZE"])))
    start += [f"--object-store-memory={store}", f"--memory={max(memory - store, memory // 2)}"]
def head_is_up() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0
def wait_for_head() -> None:
    deadline = time.time() + 600
    while not head_is_up():
        if time.time() > deadline or (is_head and node.poll() is not None):
            fail("Ray's head did not start")
        time.sleep(0.2)
def fail(what: str) -> None:
    log.seek(0)
    sys.exit(f"{log.read()}launch: error: {what} on {socket.gethostname()}")
log, directory = tempfile.TemporaryFile("w+"), "/tmp/ray." + env["LAUNCH_RAY_NAME"][:12]  # Every node uses the head's path.
os.makedirs(directory, 0o700, exist_ok=True)
if not is_head:
    wait_for_head()
role = ["--head", "--port", port, "--include-dashboard=false", "--temp-dir", directory] if is_head else ["--address", env["RAY_ADDRESS"]]
if not host.startswith("127."):
    with socket.socket(type=socket.SOCK_DGRAM) as route:  # Ray would pick the interface that leads to the internet.
        route.connect((host, int(port)))
        role += [] if route.getsockname()[0].startswith("127.") else ["--node-ip-address", route.getsockname()[0]]
with open(directory + "/lock", "w") as lock:  # Nodes that start together on one host would pick the same socket.
    fcntl.flock(lock, fcntl.LOCK_EX)
    sockets = directory + "/session_2*/sockets/raylet*"
    before = len(glob.glob(sockets))
    node = subprocess.Popen(start + role, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    while node.poll() is None and len(glob.glob(sockets)) == before:
        time.sleep(0.1)
try:
    if is_head:
        wait_for_head()
        count = f"import ray, time\nray.init()\nwhile sum(n['Alive'] for n in ray.nodes()) < {size}: time.sleep(0.2)"
        # The head's port opens some time before a client can join.
        for attempts_left in range(20, -1, -1):
            if subprocess.call([sys.executable, "-c", count], stdin=subprocess.DEVNULL, stdout=log, stderr=log) == 0:
                break
            if attempts_left == 0 or node.poll() is not None:
                fail("Ray's nodes did not all join")
        status = subprocess.call(sys.argv[2:])
        sys.exit(128 - status if status < 0 else status)
    while node.poll() is None and head_is_up():
        time.sleep(1)
    time.sleep(0 if node.poll() is None else 2)
    if head_is_up():
        fail("Ray ended early")
finally:
    node.terminate()
    node.wait()
    shutil.rmtree(directory, ignore_errors=True)
)py";

/// Ray 2.54 cannot be imported where ROCR_VISIBLE_DEVICES is set and HIP_VISIBLE_DEVICES is not. Nor may HIP's mask
/// differ from CUDA's. This meets both rules, and leaves the rank the same GPUs.
void adapt_amd_masks(Binding& binding, const RankContext& rank) {
  Environment variables = rank.inherited;
  binding.env.apply_to(variables);
  if (!variables.contains("ROCR_VISIBLE_DEVICES")) {
    return;
  }
  // Slurm writes one grant into every vendor's variable, unless gres.conf says which is meant.
  const std::optional<GpuVendor> vendor = rank.setup.gpu_vendor;
  const bool has_other_vendor = vendor && vendor != GpuVendor::amd;
  if (has_other_vendor && !binding.env.set.contains("ROCR_VISIBLE_DEVICES")) {
    append(binding.env.unset, {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"});
    return;
  }
  if (vendor == GpuVendor::amd && value_of(variables, "CUDA_VISIBLE_DEVICES") == variables["ROCR_VISIBLE_DEVICES"]) {
    binding.env.unset.emplace_back("CUDA_VISIBLE_DEVICES");
    variables.erase("CUDA_VISIBLE_DEVICES");
  }
  if (variables.contains("HIP_VISIBLE_DEVICES")) {
    return;
  }
  // HIP reads CUDA's variable where its own is not set.
  if (variables.contains("CUDA_VISIBLE_DEVICES")) {
    binding.env.set["HIP_VISIBLE_DEVICES"] = variables["CUDA_VISIBLE_DEVICES"];
    return;
  }
  // HIP's numbers are places in ROCr's list.
  Words places;
  for (const auto& name : split(variables["ROCR_VISIBLE_DEVICES"], ',')) {
    if (!name.empty()) {
      places.push_back(std::to_string(places.size()));
    }
  }
  binding.env.set["HIP_VISIBLE_DEVICES"] = join(places, ",");
}

/// Each rank is a node of a Ray cluster. Rank 0 is its head, and runs the program once the others have joined.
class Ray : public Runtime {
 public:
  Ray() : Runtime({.name = "ray", .meets_at_rank_0 = true}) {}

  std::string hint(const std::string& program, std::string_view source) const override {
    return contains(source, "ray.init(") ? program + " uses Ray, for which --runtime ray starts a cluster" : "";
  }

  void describe_rank(RankSetup& setup, const JobRequest& /*request*/) const override { setup.runtime = traits.name; }

  void set_variables(JobVariables& variables, const RuntimeContext& context) const override {
    arrange_meeting(variables, context, "LAUNCH_RAY_HOST", "LAUNCH_RAY_PORT");
    variables.defaults["RAY_USAGE_STATS_ENABLED"] = "0";
    // Without a token, anyone who can reach the head's port can run code as the user. Ray knows these since 2.52.
    variables.defaults["RAY_AUTH_MODE"] = "token";
    variables.looked_up["RAY_AUTH_TOKEN"] = variables.looked_up["LAUNCH_RAY_NAME"] = Lookup::secret;
  }

  void set_rank_variables(Binding& binding, const RankContext& rank) const override {
    binding.env.set["RAY_ADDRESS"] =
        fmt::format("{}:{}", meeting_host(rank.identity, rank.inherited, "LAUNCH_RAY_HOST"),
                    value_of(rank.inherited, "LAUNCH_RAY_PORT"));
    const auto& gpus = rank.setup.table.gpus;
    if (!rank.setup.unbound)
      binding.env.set["LAUNCH_RAY_GPUS"] = std::to_string(gpus.empty() ? 0 : gpus[rank.row].size());
    adapt_amd_masks(binding, rank);
  }

  Words wrap(const StepWords& step, const RuntimeContext& context) const override {
    const bool knows_memory = context.type.knowledge != Knowledge::guessed || context.request.asks.memory_mib > 0;
    Words words = {"python3", "-c", ray_node_script,
                   std::to_string(knows_memory ? context.layout.plan.ranks.front().memory_mib : 0)};
    append(words, Runtime::wrap(step, context));
    return words;
  }
};

}  // namespace

const Runtime& ray_runtime() {
  static const Ray runtime;
  return runtime;
}

}  // namespace launch
