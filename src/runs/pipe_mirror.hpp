#pragma once

namespace launch {

/// Replaces our standard input, a pipe, with one that gets the same bytes as they come. They also stay in the first,
/// which a `while read` loop around us may be reading, until that is full. From then on they are passed on as usual.
void mirror_input();

}  // namespace launch
