#pragma once

#include <string>

#include "launch/drive/observer.hpp"
#include "launch/model/job.hpp"

/// The driver. One process keeps a job's output and status file. Below it, after the set-up, another runs the steps;
/// so nothing that the set-up does to its shell can change what is recorded.
namespace launch {

/// Drives a job, or one task of it, from this process. One that no scheduler holds runs as many times as it asks to.
/// Whatever becomes of this process, none of the job's is left behind.
Outcome drive_job(const Job& job, const std::string& task, sys::SignalQueue& signals, const RunObserver& observer);

/// Runs `submit`, which has a scheduler start the job's driver on our terminal, and waits for its outcome.
Outcome attend_job(const Job& job, const Command& submit, sys::SignalQueue& signals, const RunObserver& observer);

/// `launch drive DIRECTORY [ATTEMPT]`, which job.sh calls: with the second word once its set-up has run.
int drive_directory(const std::string& run_directory, const std::string& attempt, const RunObserver& observer);

}  // namespace launch
