/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include <topology/route.h>
#include <topology/steer.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace {

/* A node and one of its ports. */
using link_end = std::pair<unsigned, unsigned>;

torus_shape_t make_shape(const std::string &dims, const char *wrap = nullptr)
{
    torus_shape_t shape = {};

    EXPECT_EQ(nullptr, torus_shape_parse(dims.c_str(), &shape));
    if (wrap != nullptr) {
        EXPECT_EQ(nullptr, torus_shape_parse_wrap(wrap, &shape));
    }
    return shape;
}

/* Each of the given shapes with every mix of rings and lines. */
std::vector<torus_shape_t> all_shapes()
{
    std::vector<torus_shape_t> shapes;

    for (const char *dims :
         {"2", "3", "4", "5", "8", "2x2", "2x3", "3x2", "4x2", "3x3", "4x4",
          "6x5", "2x2x2", "3x2x2", "2x4x2", "2x3x4", "3x3x3", "4x3x4"}) {
        torus_shape_t shape = make_shape(dims);
        for (unsigned mix = 0; mix < (1u << shape.ndims); ++mix) {
            for (unsigned dim = 0; dim < shape.ndims; ++dim) {
                shape.wrap[dim] = (mix >> dim) & 1;
            }
            shapes.push_back(shape);
        }
    }
    return shapes;
}

template <typename Check>
void for_each_pair(const torus_shape_t &shape, const Check &check)
{
    unsigned nodes = torus_shape_nodes(&shape);
    char text[TORUS_SHAPE_TEXT_MAX];

    for (unsigned pair = 0; pair < (nodes * nodes); ++pair) {
        unsigned source = pair / nodes, dest = pair % nodes;
        if ((source != dest)) {
            SCOPED_TRACE(testing::Message()
                         << torus_shape_format(&shape, text) << " wrap "
                         << shape.wrap[0] << shape.wrap[1] << shape.wrap[2]
                         << " from " << source << " to " << dest);
            check(source, dest);
        }
    }
}

std::vector<link_end> walk(const torus_shape_t &shape, unsigned plane,
                           unsigned at, unsigned dest)
{
    std::vector<link_end> steps;
    std::set<unsigned> seen;

    while (at != dest) {
        unsigned port = torus_route_port(&shape, plane, at, dest);
        int next      = torus_shape_neighbor(&shape, at, port);
        if ((next < 0) || !seen.insert(at).second) {
            ADD_FAILURE() << "plane " << plane << " loops or leaves at " << at;
            break;
        }
        steps.emplace_back(at, port);
        at = next;
    }
    return steps;
}

std::vector<torus_nic_path_t> paths(const torus_shape_t &shape, unsigned source,
                                    unsigned dest)
{
    std::vector<torus_nic_path_t> list(TORUS_NIC_MAX_PATHS);

    list.resize(torus_route_paths(&shape, source, dest, list.data()));
    return list;
}

bool is_dead(const torus_shape_t &shape, const std::vector<uint8_t> &dead,
             unsigned node, unsigned port)
{
    int next = torus_shape_neighbor(&shape, node, port);

    return (next < 0) ||
           (!dead.empty() &&
            (((dead[node] >> port) | (dead[next] >> (port ^ 1))) & 1));
}

/* By breadth-first search, so that it owes nothing to the routing rule; 0 for a
 * node that is cut off. */
unsigned distance(const torus_shape_t &shape, unsigned source, unsigned dest,
                  const std::vector<uint8_t> &dead = {})
{
    std::map<unsigned, unsigned> hops = {{source, 0}};
    std::vector<unsigned> queue       = {source};

    for (size_t i = 0; (i < queue.size()) && (hops.count(dest) == 0); ++i) {
        for (unsigned port = 0; port < TORUS_MAX_PORTS; ++port) {
            int next = torus_shape_neighbor(&shape, queue[i], port);
            if (!is_dead(shape, dead, queue[i], port) &&
                hops.emplace(next, hops[queue[i]] + 1).second) {
                queue.push_back(next);
            }
        }
    }
    return hops[dest];
}

/* The busiest link's share of all-to-all traffic on first paths, against the
 * mean of the links in its dimension. */
double imbalance(const torus_shape_t &shape)
{
    double total[TORUS_MAX_DIMS] = {};
    std::map<link_end, unsigned> load;
    double worst = 0;

    for_each_pair(shape, [&](unsigned source, unsigned dest) {
        unsigned plane = paths(shape, source, dest)[0].plane;
        for (const link_end &step : walk(shape, plane, source, dest)) {
            ++load[step];
            ++total[step.second / 2];
        }
    });

    for (const auto &[link, count] : load) {
        worst = std::max(worst, 2.0 * count * torus_shape_nodes(&shape) /
                                        total[link.second / 2]);
    }
    return worst;
}

} // namespace

TEST(route, every_plane_reaches_every_node)
{
    for (const torus_shape_t &shape : all_shapes()) {
        for_each_pair(shape, [&](unsigned source, unsigned dest) {
            for (unsigned plane = 0; plane < (2 * shape.ndims); ++plane) {
                EXPECT_FALSE(walk(shape, plane, source, dest).empty());
            }
        });
    }
}

TEST(route, paths_are_as_listed_and_share_no_cable)
{
    for (const torus_shape_t &shape : all_shapes()) {
        for_each_pair(shape, [&](unsigned source, unsigned dest) {
            std::set<link_end> used;
            for (const torus_nic_path_t &path : paths(shape, source, dest)) {
                auto steps = walk(shape, path.plane, source, dest);
                ASSERT_EQ(path.hops, steps.size());
                EXPECT_EQ(path.port, steps[0].second);
                for (auto [node, port] : steps) {
                    unsigned peer = torus_shape_neighbor(&shape, node, port);
                    EXPECT_TRUE(used.emplace(node, port).second);
                    EXPECT_TRUE(used.emplace(peer, port ^ 1).second);
                }
            }
        });
    }
}

TEST(route, paths_start_with_a_shortest_and_grow)
{
    for (const torus_shape_t &shape : all_shapes()) {
        for_each_pair(shape, [&](unsigned source, unsigned dest) {
            auto list = paths(shape, source, dest);
            ASSERT_GE(list.size(), shape.ndims);
            EXPECT_EQ(distance(shape, source, dest), list[0].hops);
            for (size_t i = 1; i < list.size(); ++i) {
                EXPECT_LE(list[i - 1].hops, list[i].hops);
            }
        });
    }
}

TEST(route, paths_use_every_port)
{
    const std::pair<torus_shape_t, unsigned> cases[] = {
            {make_shape("2", "no"), 1}, {make_shape("2"), 2},
            {make_shape("5", "no"), 1}, {make_shape("4"), 2},
            {make_shape("2x2"), 4},     {make_shape("2x2x2", "no,no,no"), 3},
            {make_shape("2x2x2"), 6},   {make_shape("4x2", "yes,no"), 3},
            {make_shape("3x4x5"), 6}};

    for (const auto &test : cases) {
        for_each_pair(test.first, [&](unsigned source, unsigned dest) {
            EXPECT_EQ(test.second, paths(test.first, source, dest).size());
        });
    }
}

TEST(route, paths_to_self_and_to_nowhere)
{
    torus_shape_t shape = make_shape("3x3");

    ASSERT_EQ(1u, paths(shape, 4, 4).size());
    EXPECT_EQ(0, paths(shape, 4, 4)[0].hops);
    EXPECT_TRUE(paths(shape, 4, 9).empty());
}

TEST(route, first_paths_load_the_cables_evenly)
{
    for (const char *dims : {"3", "4", "8", "2x2", "3x3", "4x4", "4x3", "4x2",
                             "2x2x2", "3x3x3", "4x4x4"}) {
        EXPECT_DOUBLE_EQ(1.0, imbalance(make_shape(dims))) << dims;
    }

    /* These have an odd number of flows to share between two cables. */
    for (const char *dims : {"6", "6x6", "3x2", "3x2x2"}) {
        EXPECT_LE(imbalance(make_shape(dims)), 1.34) << dims;
    }
}

TEST(steer, every_hop_is_on_a_shortest_live_path)
{
    for (const torus_shape_t &shape : all_shapes()) {
        unsigned nodes = torus_shape_nodes(&shape);
        std::vector<uint8_t> dead(nodes), ports(nodes);

        for (unsigned node = 1; node < nodes; node += 3) {
            dead[node] = 1u << ((node / 3) % (2 * shape.ndims));
        }

        for_each_pair(shape, [&](unsigned source, unsigned dest) {
            unsigned hops = distance(shape, source, dest, dead);
            ASSERT_EQ(0,
                      torus_steer(&shape, source, dead.data(), ports.data()));
            EXPECT_EQ(TORUS_STEER_NO_PORT, ports[source]);
            if (hops == 0) {
                EXPECT_EQ(paths(shape, source, dest)[0].port, ports[dest]);
                return;
            }

            unsigned next = torus_shape_neighbor(&shape, source, ports[dest]);
            ASSERT_FALSE(is_dead(shape, dead, source, ports[dest]));
            EXPECT_EQ(hops - 1, distance(shape, next, dest, dead));
        });
    }
}
