#include "cli/main.hpp"

int main(int argc, char** argv) { return launch::run_command_line({argv, argv + argc}); }
