#pragma once

#include <cstddef>
#include <cstdint>

/// Limits on input, each checked before the input is expanded. docs/limits.md lists them for users.
namespace launch::limits {

constexpr int hosts = 1'000'000;
constexpr int ranks_per_node = 4096;
constexpr int total_ranks = 100'000'000;
constexpr int os_id = 65'535;  ///< The highest CPU or NUMA node number.
constexpr int threads_per_core = 8;
constexpr int runs = 10'000;  ///< Iterations and sweep values of one job.
constexpr int array_tasks = 1'000'000;
constexpr int array_index = 100'000'000;
constexpr int tasks = 10'000'000;                 ///< Of --tasks and --grid.
constexpr std::size_t task_line_bytes = 100'000;  ///< Linux caps one argument at 128 KiB.
constexpr int candidates = 1000;                  ///< Of launch tune.
constexpr int retries = 100;
constexpr int attempts = 1000;
constexpr int minutes = 366 * 24 * 60;
constexpr std::size_t file_bytes = std::size_t{16} << 20;
constexpr std::int64_t copied_input_bytes = 16 << 20;  ///< A larger input file is read where it is.
constexpr int peeked_input_bytes = 1 << 20;            ///< The most that Linux lets a user's pipe hold, by default.
constexpr double pipe_wait_seconds = 0.5;  ///< How long a pipe's writer gets to finish, before a job starts.
/// How long a program may save its work after a scheduler's SIGTERM. The scheduler's own SIGKILL usually comes sooner.
constexpr double saving_seconds = 600;
constexpr std::size_t host_name_bytes = 253;
constexpr int snapshot_files = 200'000;
constexpr std::int64_t snapshot_bytes = std::int64_t{1} << 30;
constexpr int local_ranks_per_core = 8;  ///< Without --oversubscribe.

}  // namespace launch::limits
