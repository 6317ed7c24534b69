#include "bind/open_input.hpp"

#include "model/own_files.hpp"
#include "sys/shared_files.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

std::string open_copy_of(const WatchSetup& setup) { return sys::parent_of(setup.input) + "/" + open_input_file; }

}  // namespace

std::optional<OpenInput> OpenInput::find(const WatchSetup& setup) {
  if (!setup.input_is_piped) return std::nullopt;
  const auto bytes = sys::exists_now(setup.input) ? std::nullopt : sys::try_read(open_copy_of(setup));
  return bytes ? std::optional(OpenInput(setup, *bytes)) : std::nullopt;
}

OpenInput::OpenInput(const WatchSetup& setup, const std::string& bytes)
    : setup_(&setup), copy_(sys::open_memory_file()) {
  if (!copy_ || !sys::write_all(copy_.get(), bytes))
    throw sys::system_error("keep the input", "give --input FILE", exit_status::failed);
  sys::seek(copy_.get(), 0);
  sys::forget_reads(copy_.get());
}

sys::Descriptor OpenInput::for_program() const { return sys::adopt_descriptor(sys::keep_across_exec(copy_.get())); }

bool OpenInput::is_used_up() const {
  // A program that opens /dev/stdin has an offset of its own, so ours then stays at 0.
  const std::int64_t offset = sys::offset_of(copy_.get());
  const bool has_rest = offset > 0 && offset < sys::file_size(copy_.get());
  return sys::was_read(copy_.get()) && !has_rest && (!setup_->starts_steps || has_data());
}

bool OpenInput::has_data() const {
  const auto has_bytes = [](const std::string& path) { return !sys::try_read_now(path).value_or("").empty(); };
  return has_bytes(open_copy_of(*setup_)) || has_bytes(setup_->input);
}

std::string OpenInput::complaint() {
  return "launch: error: the program read its input, but that is a pipe which had not ended when the job started\n"
         "  give --input - to wait for all of it, or </dev/null if the program needs none\n";
}

}  // namespace launch
