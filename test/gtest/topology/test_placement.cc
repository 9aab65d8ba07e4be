/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include <topology/placement.h>

#include <gtest/gtest.h>

#include <numeric>
#include <set>
#include <vector>

namespace {

/* Uses the first "count" nodes, or all. */
torus_placement_cost_t place(const char *grid, const char *torus,
                             unsigned count = 0)
{
    torus_placement_t placement = {};
    torus_placement_cost_t before, after;
    std::set<std::pair<unsigned, unsigned>> taken;

    EXPECT_EQ(nullptr, torus_shape_parse_grid(grid, &placement.grid));
    EXPECT_EQ(nullptr, torus_shape_parse(torus, &placement.torus));
    std::vector<unsigned> nodes(count ?: torus_shape_nodes(&placement.torus));
    std::vector<torus_place_t> places(torus_shape_nodes(&placement.grid));

    std::iota(nodes.begin(), nodes.end(), 0);
    placement.nodes      = nodes.data();
    placement.node_count = nodes.size();
    placement.per_node   = (places.size() + nodes.size() - 1) / nodes.size();

    torus_placement_in_order(&placement, places.data());
    EXPECT_EQ(0, torus_placement_cost(&placement, places.data(), &before));
    EXPECT_EQ(0, torus_placement_find(&placement, places.data()));
    EXPECT_EQ(0, torus_placement_cost(&placement, places.data(), &after));
    EXPECT_LE(after.mean_hops, before.mean_hops);
    for (const auto &each : places) {
        EXPECT_LT(each.node, nodes.size());
        EXPECT_LT(each.slot, placement.per_node);
        EXPECT_TRUE(taken.insert({each.node, each.slot}).second);
    }

    return after;
}

} // namespace

TEST(placement, turns_a_grid_to_fit)
{
    EXPECT_DOUBLE_EQ(1, place("3x5x4", "5x4x3").mean_hops);
    EXPECT_DOUBLE_EQ(1, place("3x5x4", "5x4x3").busiest);
}

TEST(placement, folds_one_shape_into_another)
{
    EXPECT_DOUBLE_EQ(1, place("16", "4x4").mean_hops);
    EXPECT_DOUBLE_EQ(1, place("4x4", "2x2x4").mean_hops);
    EXPECT_DOUBLE_EQ(1, place("8x4x2", "4x4x4").mean_hops);
}

TEST(placement, gives_each_node_a_block)
{
    /* Half of the faces of a 2x2x2 block are on its outside. */
    EXPECT_DOUBLE_EQ(0.5, place("6x6x6", "3x3x3").mean_hops);
}

TEST(placement, copes_with_sizes_that_do_not_divide)
{
    EXPECT_LT(place("7x5", "3x3").mean_hops, 1);
    EXPECT_LT(place("5x3", "4x4", 7).mean_hops, 1.2);
    EXPECT_DOUBLE_EQ(0, place("1", "2").mean_hops);
}
