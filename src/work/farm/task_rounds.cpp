#include "work/farm/task_rounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/limits.hpp"
#include "base/line_buffer.hpp"
#include "drive/nodes/node_watch.hpp"
#include "sys/host.hpp"
#include "work/farm/queue.hpp"
#include "work/farm/task_list.hpp"

namespace launch {

TaskRounds::TaskRounds(const Job& job, NodePool& pool)
    : job_(job),
      farm_(read_farm(job.run_directory)),
      ledger_(read_ledger(job.run_directory, farm_, false)),
      pool_(pool),
      round_(count_rounds(job.run_directory)) {
  if (farm_.queues > 1) nodes_.emplace(job, farm_, ledger_, pool);
}

bool TaskRounds::has_work() const {
  const TaskCounts& counts = ledger_.counts();
  return counts.unfinished() > 0 && (farm_.stop_after == 0 || counts.failed < farm_.stop_after);
}

Round TaskRounds::begin() {
  // A driver that was killed has left its queues.
  if (round_ > 0) remove_queues(round_directory(job_.run_directory, round_));
  const std::string directory = round_directory(job_.run_directory, ++round_);
  Round round{round_, farm_.ranks, farm_.queues, heartbeat_seconds(job_)};
  if (nodes_) {
    nodes_->replace_bad_nodes();
    round.ranks = pool_.ranks();
    round.queues = pool_.nodes();
  }
  const auto is_handed_over = [this](int task) { return nodes_ && nodes_->is_handed_over(task); };
  unfinished_before_ = write_todo(job_.run_directory, round_, farm_, ledger_, is_handed_over);
  create_queues(directory, unfinished_before_, round.queues, ledger_.counts().failed);
  JournalReader& reader = reader_.emplace(directory);
  if (nodes_) nodes_->begin_round(round, directory, reader);
  began_ = sys::steady_seconds();
  return round;
}

void TaskRounds::collect_if_due() {
  if (sys::steady_seconds() < next_look_) return;
  collect();
  if (nodes_) nodes_->look();
  const double now = sys::steady_seconds();
  next_look_ = now + journal_look_seconds(farm_);
  if (now < next_progress_) return;
  next_progress_ = now + std::clamp((now - began_) / 20, 0.3, 5.0);
  write_progress();
}

void TaskRounds::collect() {
  output_.close();
  reader_->read([this](const TaskEvent& event, const std::string& journal) {
    const bool counts = ledger_.add(event);
    if (nodes_) nodes_->add(event, journal);
    if (!counts) return;
    printing_.erase(event.task);
    if (event.ends_try()) show(event, journal);
    if (event.kind == TaskEvent::printed) printing_[event.task] = {event, journal};
  });
}

bool TaskRounds::end(bool may_run_more) {
  collect();
  const bool has_ended_tasks = ledger_.counts().unfinished() < unfinished_before_;
  const bool has_changed_nodes = nodes_ && nodes_->end_round(may_run_more);
  for (const auto& [task, latest] : std::exchange(printing_, {})) show(latest.first, latest.second);
  ledger_.end_round();
  write_progress();
  remove_queues(round_directory(job_.run_directory, round_));
  return has_ended_tasks || has_changed_nodes;
}

void TaskRounds::end_run() {
  if (!nodes_) return;
  nodes_->end_run();
  write_progress();
}

void TaskRounds::show(const TaskEvent& event, const std::string& journal) {
  if (event.output_end == 0) return;
  const std::string label = fmt::format("{}: ", event.task);
  std::array<LineBuffer, 2> lines{LineBuffer(label), LineBuffer(label)};
  const bool is_whole = output_.read(journal, event.output_end, [&](int stream, std::string_view bytes) {
    write(stream, job_.labels_tasks ? lines.at(stream - 1).add(bytes) : bytes);
  });
  for (const int stream : {1, 2}) write(stream, lines.at(stream - 1).flush());
  if (!is_whole && lost_output_.empty())
    lost_output_ = fmt::format("the output of task {} cannot be read from {}.out", event.task, journal);
}

void TaskRounds::write(int stream, std::string_view bytes) {
  if (!sys::write_all(stream, bytes) && lost_output_.empty())
    lost_output_ = fmt::format("the tasks' output could not be written: {}", std::strerror(errno));
}

void TaskRounds::write_progress() const {
  TaskCounts counts = ledger_.counts();
  if (const int ended = unfinished_before_ - counts.unfinished(); ended > 0 && counts.unfinished() > 0) {
    const double left = (sys::steady_seconds() - began_) * counts.unfinished() / ended;
    counts.seconds_left = static_cast<int>(std::clamp(left, 1.0, 60.0 * limits::minutes));
  }
  try {
    sys::write_atomically(fmt::format("{}/{}", job_.run_directory, farm_file::progress), progress_line(counts));
  } catch (const Error&) {
    return;  // Only the progress line needs it.
  }
}

StepResult TaskRounds::judge(StepResult workers) const {
  const TaskCounts& counts = ledger_.counts();
  const int lowest = ledger_.lowest_failed();
  if (const auto failure = std::exchange(workers.failure, std::nullopt)) {
    workers.detail = fmt::format(
        "the worker of slot {} on {} {}", failure->rank, failure->host,
        failure->signal == "-" ? "could not go on; the output says why" : "was killed by " + failure->signal);
  }
  if (lowest == 0 || is_schedulers_doing(workers.state)) {
    if (workers.status != 0) return workers;
    if (counts.unfinished() > 0)
      return {.status = exit_status::failed,
              .detail = "the workers ended with " + count_of(counts.unfinished(), "task") + " left"};
    return {.status = lost_output_.empty() ? 0 : exit_status::failed, .detail = lost_output_};
  }
  std::string label;
  each_task(job_.run_directory, farm_, [&](int task, std::string_view line, std::int64_t /*offset*/) {
    if (task == lowest) label = task_label(farm_.values(task, line));
  });
  Words parts = {fmt::format("task {}, {}, ended with status {}", lowest, label, ledger_.status(lowest))};
  if (counts.unfinished() > 0 && !has_work())
    parts.push_back(fmt::format("--stop-after {} ended the run", farm_.stop_after));
  if (workers.status != 0) parts.push_back(workers.detail.empty() ? "the workers then failed" : workers.detail);
  if (!lost_output_.empty()) parts.push_back(lost_output_);
  return {.status = ledger_.status(lowest), .detail = join(parts, "; ")};
}

}  // namespace launch
