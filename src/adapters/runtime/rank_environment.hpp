#pragma once

#include "model/rank_setup.hpp"

/// The variables that tell a program who it is and what it has. A variable that the user set is kept.
namespace launch {

void set_rank_variables(Binding& binding, const RankIdentity& identity, const RankSetup& setup,
                        const Environment& inherited);
/// OMP_NUM_THREADS for a rank with room for `planned` threads, whose CPUs are in `binding` already.
void set_thread_variables(Binding& binding, int planned, const RankSetup& setup, const Environment& inherited);
/// For the rank at `row` of the table.
void set_nic_variables(Binding& binding, int row, const RankSetup& setup, const Environment& inherited);

/// Has Cray MPICH give each rank the NIC of the plan. Its default, BLOCK, deals NICs by rank and ignores where they
/// are. An inherited policy is kept, unless it is NUMA and a rank spans domains: Frontier exports that for everyone,
/// and it would abort such a rank.
void set_cray_nic_policy(Binding& binding, const RankSetup& setup, const Environment& inherited);

/// The program with the rank tokens replaced.
Words with_rank(Words program, const std::string& rank, const std::string& only_token = "");

}  // namespace launch
