// A farm's part in the driver's loop: its one step is a round of workers after another.

#include "sys/host.hpp"
#include "work/farm/task_rounds.hpp"

namespace launch {
namespace {

class FarmSteps : public StepSource {
 public:
  explicit FarmSteps(const StepContext& context) : context_(context), rounds_(context.job, context.nodes) {}

  std::variant<Start, StepEnd> next() override {
    if (!has_advanced_ || !may_go_on()) {
      rounds_.end_run();
      return verdict();
    }
    const Environment variables = {{round_variable, rounds_.begin().word()},
                                   {deadline_variable, std::to_string(context_.deadline_now())}};
    sys::change_environment({variables, {}});
    return Start{};
  }

  void take(const StepEnd& end) override {
    workers_ = end;
    await_journals();
    has_advanced_ = rounds_.end(may_start_workers()) || end.has_bad_node;
  }

  void tick() override { rounds_.collect_if_due(); }
  bool wants_end() const override { return rounds_.wants_end(); }
  double tick_seconds() const override { return 0.1; }

 private:
  /// On several nodes, a worker that could not go on has left its tasks to the others.
  bool have_ended_well() const {
    const StepResult& result = workers_.result;
    const bool has_given_up =
        result.state == State::failed && result.status < exit_status::signal_base && result.failure;
    return result.status == 0 || workers_.has_bad_node || (context_.job.nodes.outlives_nodes && has_given_up);
  }

  bool may_start_workers() const {
    return have_ended_well() && !workers_.was_warned && !context_.signals.told_to_stop() && has_nodes();
  }

  bool has_nodes() const { return context_.nodes.can_do_without_bad_nodes(); }
  bool may_go_on() const { return may_start_workers() && rounds_.has_work(); }

  /// A network file system shows a journal late, and its tasks must not run again.
  void await_journals() {
    const Job& job = context_.job;
    const double end = sys::steady_seconds() + (job.layouts.front().here ? 0 : job.file_wait_seconds);
    rounds_.collect();
    while (may_go_on() && !rounds_.has_heard_all_leave() && sys::steady_seconds() < end) {
      context_.signals.poll(sys::RunClock::tick_seconds);
      rounds_.collect();
    }
  }

  StepEnd verdict() const {
    if (!workers_.was_warned || !rounds_.has_work()) {
      const bool is_excused = have_ended_well() && !rounds_.has_work();
      return {rounds_.judge(is_excused ? StepResult{} : workers_.result), false, workers_.has_bad_node && !is_excused};
    }
    const std::string detail = "it stopped with " + count_of(rounds_.unfinished(), "task") + " left";
    return {{.status = exit_status::time_limit, .state = State::time_limit, .detail = detail}, true};
  }

  const StepContext& context_;
  TaskRounds rounds_;
  StepEnd workers_;  ///< Those of the last round.
  bool has_advanced_ = true;
};

}  // namespace

std::unique_ptr<StepSource> farm_steps(const StepContext& context) { return std::make_unique<FarmSteps>(context); }

}  // namespace launch
