/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The rings and the biased lock are right under C11's weak memory, and are not
 * without any one of their barriers. */

#include "model.h"

#include <gtest/gtest.h>

namespace {

void expect_sound(const model_scenario_t *scenario)
{
    for (; scenario->name != nullptr; ++scenario) {
        const model_result_t result = model_check(scenario, nullptr);

        EXPECT_STREQ(nullptr, result.violation) << scenario->name;
        EXPECT_GT(result.endings, 1U) << scenario->name;
        printf("%-26s %lu states\n", scenario->name, result.states);
    }
}

void expect_needed(const model_scenario_t *scenario, const char *function,
                   const char *operation)
{
    const model_site_t site = {function, operation, __ATOMIC_RELAXED};

    for (; scenario->name != nullptr; ++scenario) {
        if (const char *violation = model_check(scenario, &site).violation) {
            printf("%-26s %-10s needed for: %s\n", function, operation,
                   violation);
            return;
        }
    }

    ADD_FAILURE() << "nothing fails with a relaxed " << operation << " in "
                  << function;
}

} // namespace

TEST(model, rings_are_sound)
{
    expect_sound(model_ring_scenarios);
}

TEST(model, rings_need_their_barriers)
{
    expect_needed(model_ring_scenarios, "torus_writer_publish", "store");
    expect_needed(model_ring_scenarios, "torus_reader_peek", "load");
    expect_needed(model_ring_scenarios, "torus_writer_find_room", "load");
    expect_needed(model_ring_scenarios, "torus_link_return_credit", "store");
    expect_needed(model_ring_scenarios, "torus_link_return_credit", "load");
    expect_needed(model_ring_scenarios, "torus_link_wake_reader", "fence");
    expect_needed(model_ring_scenarios, "torus_local_arm", "fence");
}

TEST(model, lock_is_sound)
{
    expect_sound(model_lock_scenarios);
}

TEST(model, lock_needs_its_barriers)
{
    expect_needed(model_lock_scenarios, "torus_lock_release", "store");
    expect_needed(model_lock_scenarios, "torus_lock_acquire", "store");
    expect_needed(model_lock_scenarios, "torus_lock_revoke", "load");
    expect_needed(model_lock_scenarios, "torus_membarrier", "membarrier");
}
