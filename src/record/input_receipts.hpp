#pragma once

#include <string_view>

/// How input crosses a starter that loses or repeats some of it when it is given too much at a time.
///
/// Rank 0's watcher takes the input from the starter at once, and hands it to the program. It tells the driver how much
/// it has handed over, in receipts that travel as reports do on standard error. The driver never gets further ahead of
/// those than the starter can bear.
namespace launch {

/// In place of a file's name in WatchSetup::input.
constexpr std::string_view paced_input_name = "-";

/// A receipt is a line of this and the number of all bytes so far.
constexpr std::string_view input_receipt_kind = "input";

/// The last receipt: the program has ended, so the driver is to end the input.
constexpr std::string_view input_unwanted_line = "input unwanted\n";

}  // namespace launch
