// Debian's libhwloc.a calls libudev, of which there is no static form, and loads plugins, which a static program
// cannot. With these in their place, hwloc finds neither and goes on: it uses udev only to describe disks.
extern "C" {

void* udev_new() { return nullptr; }
void* udev_unref(void* /*context*/) { return nullptr; }
void* udev_device_new_from_subsystem_sysname(void* /*context*/, const char* /*subsystem*/, const char* /*name*/) {
  return nullptr;
}
void* udev_device_unref(void* /*device*/) { return nullptr; }
const char* udev_device_get_property_value(void* /*device*/, const char* /*key*/) { return nullptr; }

// NOLINTBEGIN(readability-identifier-naming): the linker's --wrap chooses these names
void* __wrap_dlopen(const char* /*path*/, int /*flags*/) { return nullptr; }
const char* __wrap_dlerror() { return "a static program has no plugins"; }
// NOLINTEND(readability-identifier-naming)
}
