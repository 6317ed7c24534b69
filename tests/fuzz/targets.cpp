#include "targets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "adapters/runtime/container.hpp"
#include "adapters/runtime/legate.hpp"
#include "adapters/runtime/upcxx.hpp"
#include "adapters/scheduler/slurm_cluster.hpp"
#include "base/paths.hpp"
#include "base/units.hpp"
#include "model/job_file.hpp"
#include "model/rank_setup.hpp"
#include "model/tokens.hpp"
#include "nodes/node_report.hpp"
#include "plan/gpu_mask.hpp"
#include "profile/config.hpp"
#include "profile/profile.hpp"
#include "record/judge.hpp"
#include "record/record.hpp"
#include "record/report_filter.hpp"
#include "record/reports.hpp"
#include "remote/sent_runs.hpp"
#include "snapshot/content_id.hpp"
#include "snapshot/named_paths.hpp"
#include "snapshot/results_list.hpp"
#include "usage/findings.hpp"
#include "usage/stacks.hpp"
#include "usage/summary.hpp"
#include "work/farm/failure_runs.hpp"
#include "work/farm/orders.hpp"
#include "work/farm/sheet.hpp"
#include "work/farm/task_line.hpp"
#include "work/probe/check.hpp"
#include "work/script/script_text.hpp"
#include "work/series/series.hpp"
#include "work/tune/ranking.hpp"

namespace launch {
namespace {

using Bytes = std::string_view;

void require(bool holds) {
  if (!holds) std::abort();
}

void hosts(Bytes text) {
  Words names;
  for (const auto& host : parse_hostfile(text, "f")) names.push_back(host.name);
  const auto is_number = [](const std::string& name) { return decimal(name).has_value(); };
  // After a name, a number is a count of slots.
  if (names.size() < 1000 && std::none_of(names.begin(), names.end(), is_number))
    require(parse_host_list(fold_host_names(names)).size() == names.size());
}

void shell(Bytes text) {
  const Words words = split(text, ' ');
  require(split_shell_words(shell_words(words)) == words && unshield_words(shield_words(words)) == words);
  require(unshield_words(pack_words(words)) == words);
  split_shell_groups(text);
}

void task_line(Bytes text) {
  require(line_script(text).size() >= text.size() || text.ends_with('\\'));
  undefined_tokens(text, {"a"});
  command_with_values({"sh", "-c", with_literal_tokens(text)}, {{"a", "it's"}});
}

void table(Bytes text) {
  const auto ids = text.size() < 200 ? parse_id_column(text) : std::vector<IdSet>{};
  require(ids.empty() || parse_id_column(column_text(ids).value()) == ids);
  parse_name_column(text);
}

void mask(Bytes text) {
  const std::vector<Gpu> found = {{.vendor = GpuVendor::amd, .id = "0"},
                                  {.vendor = GpuVendor::amd, .id = "1", .uuid = "GPU-ab"}};
  const auto [outer, inner] = split_once(text, ' ');
  for (const auto& gpu : visible_gpus(found, {{"ROCR_VISIBLE_DEVICES", outer}, {"HIP_VISIBLE_DEVICES", inner}}))
    require(contains(outer, gpu.id));
}

void replies(Bytes text) {
  for (const Scheduler* scheduler : all_schedulers()) {
    const Reply reply{0, std::string(text)};
    scheduler->parse_submitted(text);
    scheduler->parse_query(reply);
    if (const Accounting* accounting = scheduler->accounting()) accounting->parse_history(reply);
  }
}

void status(Bytes text) {
  const Outcome outcome = judge(parse_status_file(text), std::nullopt);
  require(outcome.status != 0 || contains(text, "end"));
}

void cluster(Bytes text) {
  const Cluster site = parse_slurm_cluster(text, text);
  satisfies({"a"}, text);
  if (!site.shapes.empty() && site.shapes[0].cpus < 1000) choose_nodes(site, site.shapes[0].partition, {});
}

void reports(Bytes text) {
  ReportFolder folder({.ranks = 4, .ranks_per_node = 2});
  folder.add(text);
  require(folder.finish().reported_ranks <= 4);
}

void endings(Bytes text) {
  ReportFilter filter("mark: ", true);
  std::string lines;
  filter.add(text, lines);
  Tally tally(2, false);
  tally.add(lines);
  require(judge_step(tally, {}).status != 0 || std::count(lines.begin(), lines.end(), '\n') >= 2);
}

/// It adds the checksum, so that changed lines get past it.
void usage(Bytes text) {
  std::uint32_t sum = 0;
  for (const unsigned char byte : text) sum = 31 * sum + byte;
  StepUse use;
  use.add(fmt::format("{} {:x}\n", text, sum));
  const RunShape shape{.takes_advice = true, .node_cores = 8, .node_memory_mib = 1000, .can_share = true};
  for (const auto& chart : summarize(use, shape).charts) chart_text(chart);
  find_waste(use, shape, State::succeeded, false);
}

void sheet(Bytes text) {
  SheetCheck check("%%a%%", {});
  check.add(text);
  check.finish();
  const Farm farm{.lines = check.rows(), .sheet = check.sheet()};
  int rows = 0;
  RowScanner scanner(farm.sheet.separator, RowScanner::Quotes::strict, {}, [&](const SheetRow& row) {
    require(cells_of_row(row.text, farm.sheet.separator) == row.cells && !farm.values(++rows, row.text).empty());
  });
  scanner.add(text.substr(farm.sheet.rows_offset));
  scanner.finish();
  require(rows == farm.lines);
}

void batch_script(Bytes text) {
  const Scheduler* scheduler = all_schedulers().at(text.size() % all_schedulers().size());
  const ScriptText script = read_script(text, "f", scheduler);
  scheduler->batch_scripts()->plan({.path = "/f", .directives = script.directives, .borrowed = script.borrowed});
}

void stacks(Bytes text) {
  for (const auto& tool : stack_tools())
    require(parse_stack(stack_line({.host = "n", .frames = frames_in(tool, text)})).has_value());
}

void node_report(Bytes text) {
  const std::optional<NodeReport> report = parse_node_report(text);
  require(!report || parse_node_report(node_report_line(*report)) == report);
}

void bad_node(Bytes text) {
  LineReader fields(text);
  if (const std::optional<BadNode> node = read_bad_node(fields)) require(contains(bad_node_text(*node), node->host));
}

void journal(Bytes text) {
  FailureRuns runs;
  Ledger ledger(4, 1);
  for (const std::string& line : split(text, '\n')) {
    const std::optional<TaskEvent> event = parse_event(line);
    if (!event) continue;
    runs.add(*event);
    ledger.add(*event);
  }
  require(ledger.counts().unfinished() >= 0 && runs.long_run(2).size() <= runs.all().size());
}

void page(Bytes text) {
  FrozenFiles files;
  read_page(text, files);
  for (const auto& [path, file] : files) require(is_plain_relative(path));
}

void message(Bytes text) {
  while (const auto taken = take_message(text)) command_from(*taken);
}

}  // namespace

const std::vector<FuzzTarget>& fuzz_targets() {
  static const std::vector<FuzzTarget> targets = {
      {"spec", [](Bytes text) { require(parse_spec(text).ranks > 0); }, "1/2:gpu"},
      {"time", [](Bytes text) { require(parse_minutes(text) > 0); }, "1-01:30:00"},
      {"size", [](Bytes text) { require(!shared_heap_variables(text).empty()); }, "1.5GB"},
      {"array",
       [](Bytes text) {
         require(TaskArray::parse(TaskArray::parse(text).to_string()).count() == TaskArray::parse(text).count());
       },
       "1-15:2,20%4"},
      {"sheet", sheet, "Title;\r\na;b\r\n\"1;\"\"\n\";2\r\n;\r\n3;4"},
      {"batch-script", batch_script,
       "#!/bin/sh\n#SBATCH -o a%j -t 1 -a 1-2\n#PBS -J 1-2 -o d/\n#BSUB -J a[1]\n# flux: --output={{id}}\ncat "
       "<<E\n#PBS -I\nE\n"},
      {"sweep", [](Bytes text) { require(!parse_sweep(text).empty()); }, "a,32..4096"},
      {"counts", [](Bytes text) { require(!parse_repeat_counts(text).empty()); }, "72(x2),36"},
      {"mount", [](Bytes text) { require(parse_mount(text).starts_with('/')); }, "/a:/b:ro"},
      {"legate", [](Bytes text) { parse_legate_info(text), gpus_in_legate_flags(split(text, ' ')); },
       "use_cuda : True\n --gpus 2"},
      {"hosts", hosts, "n[01-03,7]x slots=4 # c\r\nb:2\nb 3"},
      {"shell", shell, "a 'b c';\"d\\\"\" : -mca"},
      {"line", task_line,
       "case %%a%% in a|b) x=\"$(yes | head)\" & ;; esac; [[ ${b} ]] >f <<E\n`c` $((1)) %%:b%%\nE\nf() { :; }"},
      {"table", table, "0-3,8/4-12:4"},
      {"mask", mask, "1,GPU-a,0 1,0"},
      {"replies", replies,
       "7|1-3%2|FAILED|768|None|N/A|/a\n7.0|OUT_OF_MEMORY|0:125|5|1-00:00:01|4K|\n"
       R"({"RECORDS":[{"JOBID":"1","STAT":"EXIT"}],"Jobs":{"1[2].s":{"job_state":"F","Exit_status":271}}})"},
      {"status", status, "start 1.5 n1 7\nfailed 0 3 2 n2 -\nstep 0 3 1 2\nend 3 2 0\n"},
      {"cluster", cluster, "w*|up|1-00:00:00|1-64|8|2|4|16|500|gpu:a:4(S:0,1)|a,b\nMaxArraySize = 11\n"},
      {"reports", reports, "launch-report-1 0 0 n 0-1 prefer:0 G=0 - 0-1 prefer:0 G=0 - .\n"},
      {"endings", endings, "a\n1: mark: 0 2 0 0 0 0 - n .\nbmark: 1 2 0 0 0 0 - n .\n"},
      {"usage", usage, "r 0 n 64 1 4 4 4 0 900 ? 0 4 0 60 0 1 4 0 90 9 9 0.5 0 0 16,1,oooo 16,0,0000 16,9,oo~o"},
      {"node-report", node_report, node_report_line({3, "n2", NodeReport::unfit, {64, 32, 256, 3, 4}, "lacks a"})},
      {"bad-node", bad_node, "n2 17 1 6 =lacks%20a =a%20spare"},
      {"node-states", [](Bytes text) { slurm_scheduler().node_failures()->parse_states(text); },
       "a|2 256000 (null)|allocated|Unknown\nb|2 1000 gpu:4|down*|1798758159\n"},
      {"journal", journal, "s 1 0 0 .\nr 1 0 3 9 1 0 .\ne 2 9 1 9 1 1 .\nw 2 0 0 .\ne 1 0 0 9 1 1 .\nl 2 0 1 .\n"},
      {"orders", [](Bytes text) { require(parse_orders(text).failure_limit >= 0); },
       "void 1 .\nuphold 9 .\ntest 1 .\nclear 9 50 .\nstop .\nhold .\nrepeat 1 7 .\nfence 20 3 4 .\n"},
      {"stacks", stacks, "#0  0x1 in PMPI_Recv () from a\n#1  0x2 main@1\n    f (a.py:1)\n"},
      {"job", [](Bytes text) { parse_job_file(text, "d"); },
       "launch-job-2 steps=1 mode=batch\nexport A=${task}\nlayout ranks=2 -- --size 2\nstart starter=srun -- \\\n "
       "srun\nwrapper -- l bind\nstep value=1 -- 'a b'\n"},
      {"tuning", [](Bytes text) { rank_candidates(parse_tuning(text)); },
       "launch-tuning-1\nprogram a\ncandidate 1 1 0 0\ncandidate 2 1 0 0 x=1\ntrial 1 cut 2 2 0 ''\ntrial 2 measured 1 "
       "1 0 ''\n"
       "trial 2 measured 1.5 1 0 ''\nend budget\n"},
      {"snapshot", [](Bytes text) { parse_snapshot(text); },
       snapshot_text({.root = "/p", .working_directory = "/p", .tree = id_of_bytes(""), .ignored = {"a b"}})},
      {"page", page, pages_of({{"a/b c", {.id = id_of_bytes("")}}}).front()},
      {"results", [](Bytes text) { parse_results(text); }, results_text({{{"/a", "/b c"}}, {"/d"}, 5})},
      {"text-words", [](Bytes text) { words_in_text(text); }, "cd \"/a b\" # c\nPATH=/d:$PATH e"},
      {"message", message, encoded_message("run", words_of_command({.words = {"1", "a b"}}))},
      {"sent-run", [](Bytes text) { view_of_sent(parse_sent_run(text).value_or(SentRun{})); },
       sent_run_text(
           {.key = "1-2", .root = "/p", .working_directory = "/p", .last = {.snapshot = "s", .status = "3"}})},
      {"config", [](Bytes text) { parse_config(text, "f"); },
       "queue = 'a'\n[env]\nA = 1\n[platforms.x]\nsetup = [\"b\"]\n"},
      {"profile", [](Bytes text) { parse_profile(text, "p", "f"); }, std::string(built_in_profiles().back().text)},
      {"record", [](Bytes text) { record_json(parse_record(text, "f")); },
       record_json({.array = TaskArray::parse("1-2"), .outcome = Outcome{State::failed, 3}})}};
  return targets;
}

}  // namespace launch
