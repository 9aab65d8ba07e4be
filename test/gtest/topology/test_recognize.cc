/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include <topology/recognize.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace {

/* A shape's cables, with the hosts numbered at random. */
struct cabling {
    cabling(const char *dims, const char *wrap, unsigned seed) : random(seed)
    {
        torus_shape_t shape;

        EXPECT_EQ(nullptr, torus_shape_parse(dims, &shape));
        EXPECT_EQ(nullptr, torus_shape_parse_wrap(wrap, &shape));
        hosts.resize(torus_shape_nodes(&shape));
        std::iota(hosts.begin(), hosts.end(), 0);
        std::shuffle(hosts.begin(), hosts.end(), random);
        for (unsigned node = 0; node < hosts.size(); ++node) {
            for (unsigned port = 0; port < TORUS_MAX_PORTS; port += 2) {
                int next = torus_shape_neighbor(&shape, node, port);

                if (next >= 0) {
                    cables.push_back({{hosts[node], hosts[next]}});
                }
            }
        }

        std::shuffle(cables.begin(), cables.end(), random);
    }

    /* As "4x4 yes,yes 0": the shape, and its distance. */
    std::string recognize()
    {
        torus_cabling_t all = {unsigned(hosts.size()), cables.data(),
                               unsigned(cables.size())};
        char dims[TORUS_SHAPE_TEXT_MAX], wrap[TORUS_SHAPE_TEXT_MAX];
        std::vector<unsigned> host_at(hosts.size());
        torus_shape_t shape;

        distance = torus_recognize(&all, nullptr, &shape, host_at.data());
        if (distance < 0) {
            return "none";
        }

        EXPECT_TRUE(std::is_permutation(hosts.begin(), hosts.end(),
                                        host_at.begin()));
        return std::string(torus_shape_format(&shape, dims)) + " " +
               torus_shape_format_wrap(&shape, wrap) + " " +
               std::to_string(distance);
    }

    std::mt19937 random;
    std::vector<unsigned> hosts;
    std::vector<torus_cable_t> cables;
    int distance = 0;
};

const char *const tori[][2] = {{"3x3", "yes,yes"},
                               {"4x4", "yes,yes"},
                               {"2x2x2", "yes,yes,yes"},
                               {"3x3x3", "yes,yes,yes"},
                               {"4x4x4", "yes,yes,yes"}};

} // namespace

TEST(recognize, finds_each_shape_whatever_the_order)
{
    const char *const shapes[][2] = {
            {"2", "no"},           {"2", "yes"},
            {"3", "no"},           {"4", "yes"},
            {"64", "yes"},         {"2x2", "yes,yes"},
            {"4x2", "yes,yes"},    {"4x4", "yes,yes"},
            {"4x3", "no,yes"},     {"16x16", "yes,yes"},
            {"2x2x2", "no,no,no"}, {"2x2x2", "yes,yes,yes"},
            {"5x4x3", "no,no,no"}, {"8x8x4", "yes,yes,yes"}};

    for (const auto &shape : shapes) {
        for (unsigned seed = 0; seed < 3; ++seed) {
            EXPECT_EQ(std::string(shape[0]) + " " + shape[1] + " 0",
                      cabling(shape[0], shape[1], seed).recognize());
        }
    }
}

TEST(recognize, calls_a_2x2_mesh_a_ring)
{
    EXPECT_EQ("4 yes 0", cabling("2x2", "no,no", 0).recognize());
}

TEST(recognize, sees_past_a_missing_cable)
{
    for (const auto &shape : tori) {
        cabling broken(shape[0], shape[1], 1);

        broken.cables.pop_back();
        EXPECT_EQ(std::string(shape[0]) + " " + shape[1] + " 1",
                  broken.recognize());
    }
}

TEST(recognize, sees_past_two_swapped_cables)
{
    for (const auto &shape : tori) {
        for (unsigned seed = 0; seed < 5; ++seed) {
            cabling broken(shape[0], shape[1], seed);

            std::swap(broken.cables[0].hosts[1], broken.cables[1].hosts[1]);
            EXPECT_EQ(0u, broken.recognize().find(shape[0]))
                    << shape[0] << seed;
            EXPECT_LE(broken.distance, 4) << shape[0] << seed;
        }
    }
}

TEST(recognize, gives_up_on_a_tangle)
{
    cabling tangle("3x3x3", "yes,yes,yes", 0);

    for (auto &cable : tangle.cables) {
        cable.hosts[1] = tangle.random() % tangle.hosts.size();
    }

    EXPECT_EQ("none", tangle.recognize());
}
