/* NVIDIA's libcuda, reduced to what tests/gpu/cuda_rank.py calls. GPU n of STAND_IN_GPUS is at 0000:An:00.0.
 * Unless CUDA_DEVICE_ORDER asks for PCI order, the last GPU is the fastest and comes first.
 * A process that runs a kernel makes the file ~/busy.n, for the stand-in for nvidia-smi. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { success = 0, no_device = 100, invalid_device = 101, most_gpus = 10 };

static int visible[most_gpus];
static int visible_count;

int cuInit(unsigned flags) {
  const int gpus = atoi(getenv("STAND_IN_GPUS"));
  const char* order = getenv("CUDA_DEVICE_ORDER");
  const int is_in_pci_order = order != NULL && strcmp(order, "PCI_BUS_ID") == 0;
  const char* mask = getenv("CUDA_VISIBLE_DEVICES");
  char entries[64];
  snprintf(entries, sizeof entries, "%s", mask != NULL ? mask : "0,1,2,3,4,5,6,7,8,9");
  visible_count = 0;
  for (char* entry = strtok(entries, ","); entry != NULL && atoi(entry) < gpus; entry = strtok(NULL, ",")) {
    visible[visible_count++] = is_in_pci_order ? atoi(entry) : gpus - 1 - atoi(entry);
  }
  return visible_count > 0 ? success : no_device;
}

int cuDeviceGetCount(int* count) {
  *count = visible_count;
  return success;
}

int cuDeviceGet(int* device, int ordinal) {
  if (ordinal >= visible_count) return invalid_device;
  *device = visible[ordinal];
  return success;
}

int cuDeviceGetPCIBusId(char* text, int size, int device) {
  snprintf(text, size, "0000:A%d:00.0", device);
  return success;
}

int cuLaunchKernel(void) {
  char path[4096];
  snprintf(path, sizeof path, "%s/busy.%d", getenv("HOME"), visible[0]);
  return fclose(fopen(path, "w"));
}

int cuCtxSynchronize(void) { return usleep(20000); }
int cuDevicePrimaryCtxRetain(void) { return success; }
int cuCtxSetCurrent(void) { return success; }
int cuModuleLoadData(void) { return success; }
int cuModuleGetFunction(void) { return success; }
