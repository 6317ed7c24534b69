#pragma once

#include <functional>
#include <map>

#include "sys/files.hpp"
#include "work/farm/farm.hpp"
#include "work/farm/ledger.hpp"
#include "work/farm/orders.hpp"

/// In each round, a node appends to two files: HOST.log has a line for each event of its tasks, and HOST.out their
/// output. Each piece of output is followed by its length, its stream and where the same try's piece before it ends.
namespace launch {

/// The path of a node's files in a round, without their endings. `nodes` is the farm's number of queues.
std::string journal_path(const std::string& round_directory, const std::string& host, int nodes);

/// Throws Error where something cannot be written, so that no task is done in silence.
class JournalWriter {
 public:
  /// Each event gets `slot`; see TaskEvent.
  JournalWriter(std::string journal, int slot);

  const std::string& path() const { return stem_; }
  /// With what the node's other slots have added.
  std::int64_t size() const { return sys::file_size(log_.get()); }

  /// Returns the new end of the try's output, given the old one.
  std::int64_t add_output(std::int64_t output_end, int stream, std::string_view bytes);
  /// The output that it refers to is readable on other nodes by the time that it is.
  void add(TaskEvent event);

 private:
  std::string stem_;
  int slot_;
  sys::Descriptor log_, output_;
};

/// Follows the journals of one round. It obeys a node's orders as they were when it first saw its journal.
class JournalReader {
 public:
  /// `journal` is the path of the node's files, without their endings.
  using Take = std::function<void(const TaskEvent& event, const std::string& journal)>;

  explicit JournalReader(std::string round_directory) : directory_(std::move(round_directory)) {}

  /// Passes on the events that are new since the last call.
  void read(const Take& take);
  /// The same for one node.
  void read_journal(const std::string& journal, const Take& take);
  /// How much of it has been read.
  std::int64_t offset_in(const std::string& journal) { return offsets_[journal]; }
  /// No more of it is read.
  void fence(const std::string& journal) { orders_[journal].fence = offsets_[journal]; }

 private:
  std::string directory_;
  std::map<std::string, Orders> orders_;
  std::map<std::string, std::int64_t> offsets_;
  std::string buffer_;
};

/// Reads all rounds. `take` gets each event that counts. With `is_live`, the last round may still be going.
Ledger read_ledger(const std::string& run_directory, const Farm& farm, bool is_live,
                   const JournalReader::Take& take = {});

class OutputReader {
 public:
  /// Passes on one try's output in order, each piece with its stream. False where some of it cannot be read.
  /// It leaves out the pieces before the last `last_bytes`.
  bool read(const std::string& journal, std::int64_t output_end, const std::function<void(int, std::string_view)>& take,
            std::int64_t last_bytes = INT64_MAX);
  /// NFS looks for changes only when a file is opened.
  void close() { journal_.clear(); }

 private:
  std::string journal_;
  sys::Descriptor file_;
  std::string buffer_;
};

}  // namespace launch
