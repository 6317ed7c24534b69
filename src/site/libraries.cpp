#include "site/libraries.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "site/lookups.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// The part of a 64-bit ELF file that its first read gives. That is all of a small program.
class ElfHead {
 public:
  explicit ElfHead(const std::string& path) : bytes_(sys::read_some(sys::open_to_read(path).get(), buffer_)) {
    const auto file = bytes_.starts_with(ELFMAG) ? at<Elf64_Ehdr>(0) : std::nullopt;
    for (std::size_t i = 0; file && i < file->e_phnum; ++i) {
      if (const auto segment = at<Elf64_Phdr>(file->e_phoff + i * sizeof(Elf64_Phdr))) segments_.push_back(*segment);
    }
  }

  /// Empty for a static program, or a file of another kind.
  std::string loader() const { return text_at(offset_of(PT_INTERP)); }

  /// False where it needs more, or that does not show.
  bool needs_only_libc() const {
    std::vector<std::size_t> names;
    std::size_t strings = 0;
    for (std::size_t offset = offset_of(PT_DYNAMIC);; offset += sizeof(Elf64_Dyn)) {
      const auto entry = at<Elf64_Dyn>(offset);
      if (!entry) return false;
      if (entry->d_tag == DT_NULL) break;
      if (entry->d_tag == DT_NEEDED) names.push_back(entry->d_un.d_val);
      if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    }
    for (const auto& segment : segments_) {
      if (segment.p_type == PT_LOAD && strings - segment.p_vaddr < segment.p_filesz && names.size() == 1)
        return text_at(strings - segment.p_vaddr + segment.p_offset + names[0]) == "libc.so.6";
    }
    return false;
  }

 private:
  template <typename Part>
  std::optional<Part> at(std::size_t offset) const {
    if (offset > bytes_.size() || bytes_.size() - offset < sizeof(Part)) return std::nullopt;
    Part part{};
    std::memcpy(&part, bytes_.data() + offset, sizeof part);
    return part;
  }

  std::string text_at(std::size_t offset) const {
    const std::string_view rest = bytes_.substr(std::min(offset, bytes_.size()));
    return std::string(rest.substr(0, rest.find('\0')));
  }

  std::size_t offset_of(Elf64_Word type) const {
    const auto found =
        std::find_if(segments_.begin(), segments_.end(), [&](const Elf64_Phdr& one) { return one.p_type == type; });
    return found == segments_.end() ? bytes_.size() : found->p_offset;
  }

  std::string buffer_;
  std::string_view bytes_;
  std::vector<Elf64_Phdr> segments_;
};

}  // namespace

std::string libraries_of(const std::string& path) {
  const ElfHead head(path);
  const std::string loader = head.loader();
  // Starting the loader is an eighth of a short local run.
  if (loader.empty() || (head.needs_only_libc() && !sys::current_environment().contains("LD_PRELOAD"))) return "";
  // Asking the loader takes a tenth of ldd's time, but it lists nothing where a library is missing. Only the system's
  // own is asked, since a dry run must run nothing of the program's.
  const bool is_systems = loader.starts_with("/lib") && !contains(loader, "..");
  const Reply listed = is_systems ? sys::capture({{loader, "--list", path}}, tool_patience_seconds) : Reply{1};
  return listed.status == 0 ? listed.output : sys::capture({{"ldd", path}}, tool_patience_seconds).output;
}

Words library_paths(const std::string& path) {
  Words libraries;
  for (const auto& line : split(libraries_of(path), '\n')) {
    const auto [name, rest] = split_once(trim(line), ' ');
    libraries.push_back(rest.starts_with("=> /") ? rest.substr(3, rest.rfind(" (") - 3) : name);
  }
  return libraries;
}

}  // namespace launch
