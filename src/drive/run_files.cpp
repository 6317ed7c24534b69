#include "drive/run_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/lines.hpp"
#include "sys/shared_files.hpp"

namespace launch {

StatusFile read_status_file(const std::string& directory) {
  return parse_status_file(sys::try_read_now(directory + "/status").value_or(""));
}

void mark_cancelled(const std::string& run_directory) { sys::create_exclusively(run_directory + "/cancelled", ""); }

bool was_cancelled(const std::string& run_directory) {
  const std::string mark = run_directory + "/cancelled";
  // Anything but an empty file is a result of the program's.
  return sys::exists_now(mark) && sys::is_regular_file(mark) && sys::size_of_file(mark) == 0;
}

LogWriter::LogWriter(const std::string& directory, bool indexed)
    : directory_(directory), indexed_(indexed), file_(sys::open_to_append(directory + "/out.txt")) {
  if (!file_) fail(std::strerror(errno));
  // An earlier attempt may have ended in either stream.
  if (sys::file_size(file_.get()) > 0) stream_ = 0;
  if (indexed) index_bytes_ = sys::size_of_file(directory + "/streams");
}

bool LogWriter::write(int stream, std::string_view bytes) {
  if (bytes.empty() || !file_) return bytes.empty();
  // The index is written and closed first, so whoever sees the bytes sees their line too, also over NFS.
  if (indexed_ && stream != stream_ && add_to_index(stream)) stream_ = stream;
  // After a failure it is tried again all the same: the end of the output is worth most.
  if (sys::write_all(file_.get(), bytes)) return true;
  fail(std::strerror(errno));
  return false;
}

bool LogWriter::add_to_index(int stream) {
  const sys::Descriptor index = sys::open_to_append(directory_ + "/streams");
  if (!index) return false;
  // Otherwise the program has saved a result under that name.
  indexed_ = sys::file_size(index.get()) == index_bytes_;
  if (!indexed_) return false;
  const std::string line = LineWriter().number(sys::file_size(file_.get())).number(stream).line();
  const bool is_added = sys::write_all(index.get(), line);
  index_bytes_ = sys::file_size(index.get());
  return is_added;
}

std::int64_t LogWriter::finish() {
  if (!file_) return 0;
  if (!sys::flush(file_.get())) fail(std::strerror(errno));
  const std::int64_t size = sys::file_size(file_.get());
  if (size > 0 && sys::is_deleted(file_.get())) fail("it was deleted");
  return size;
}

void LogWriter::fail(const std::string& reason) {
  if (failure_.empty()) failure_ = fmt::format("cannot write {}/out.txt: {}", directory_, reason);
}

void LogReader::read_changes(std::int64_t up_to) {
  if (index_offset_ == 0) sys::forget_lookup(directory_ + "/streams");
  const sys::Descriptor index = sys::open_to_read(directory_ + "/streams");
  while (index && (changes_.empty() || changes_.back().first < up_to)) {
    sys::seek(index.get(), index_offset_);
    std::string_view lines = whole_lines(sys::read_some(index.get(), index_buffer_));
    if (lines.empty()) return;
    index_offset_ += size_of(lines);
    while (const auto line = take_whole_line(lines)) {
      LineReader fields(*line, ' ');
      const auto offset = fields.number();
      const std::string stream = fields.rest();
      if (offset && (stream == "1" || stream == "2")) changes_.emplace_back(*offset, stream == "1" ? 1 : 2);
    }
  }
}

void LogReader::skip_to(std::int64_t offset) {
  offset_ = offset;
  reads_index_ = false;
}

bool LogReader::pump(const std::function<void(int, std::string_view)>& take) {
  if (offset_ == 0) sys::forget_lookup(directory_ + "/out.txt");
  const sys::Descriptor file = sys::open_to_read(directory_ + "/out.txt");
  if (!file) return false;
  constexpr std::int64_t most_bytes = 8 << 20;
  const std::int64_t before = offset_;
  const std::int64_t end = std::min(sys::file_size(file.get()), offset_ + most_bytes);
  if (end > offset_ && reads_index_) read_changes(end);
  sys::seek(file.get(), offset_);
  while (offset_ < end) {
    std::string_view bytes = sys::read_some(file.get(), buffer_).substr(0, end - offset_);
    if (bytes.empty()) break;
    while (!bytes.empty()) {
      for (; !changes_.empty() && changes_.front().first <= offset_; changes_.pop_front())
        stream_ = changes_.front().second;
      const std::string_view piece =
          bytes.substr(0, changes_.empty() ? bytes.size() : changes_.front().first - offset_);
      take(stream_, piece);
      offset_ += size_of(piece);
      bytes.remove_prefix(piece.size());
    }
  }
  return offset_ > before;
}

}  // namespace launch
