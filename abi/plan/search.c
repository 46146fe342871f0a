#include "abi/plan/problem.h"

bool lw_plan_by_search(lw_problem *problem) {
    return problem->count > 0;
}
