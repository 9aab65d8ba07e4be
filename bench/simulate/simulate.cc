/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Link efficiency of the real protocol on the emulator's virtual clock.
 * Usage: simulate [CASE...]. Exits with 1 if a case misses its target.
 */

#include <sim/simulation.h>
#include <topology/route.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <numeric>

using namespace sim;

namespace {

constexpr write_mode mode = write_mode::lend_constant;

/* Messages that each rank of an all-to-all has under way, as MPI limits them */
constexpr unsigned all_to_all_window = 26;

/* Starts the traffic. Returns the seconds that it needs at the link bound, or
 * on one cable. */
using traffic = std::function<double(world &)>;

struct bench_case {
    const char *name;
    const char *dims;
    const char *unit;
    double target; /* 0 for none */
    bool by_default;
    traffic start;
};

unsigned add_hosts(world &w)
{
    unsigned nodes = torus_shape_nodes(&w.shape);

    for (unsigned node = 0; node < nodes; ++node) {
        w.add(node);
    }
    return nodes;
}

unsigned distance(const world &w, unsigned from, unsigned to)
{
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];

    torus_route_paths(&w.shape, from, to, paths);
    return paths[0].hops;
}

/* With these bytes spread evenly over all links. */
double link_bound(const world &w, double hop_bytes)
{
    return hop_bytes /
           (cable_rate * 2 * w.shape.ndims * torus_shape_nodes(&w.shape));
}

traffic transfer(unsigned node, uint64_t jitter = 0)
{
    return [=](world &w) {
        host &sender = w.add(0), &receiver = w.add(node);

        sender.jitter = receiver.jitter = jitter;
        sender.send(receiver, 256 * mib, mode);
        return 256 * mib / cable_rate;
    };
}

double slow_path(world &w)
{
    torus_emu_link_params_t slow = cable(cable_rate / 10);

    torus_emu_set_link(w.emu, 0, 2, &slow);
    return transfer(13)(w);
}

double lossy(world &w)
{
    torus_emu_link_params_t link = cable();

    link.loss = 0.01;
    w.set_all_links(link);
    return transfer(13)(w);
}

/* Needs a window of megabytes, like a path that only the CPU limits. */
double fast_cable(world &w)
{
    constexpr double rate        = 5e9;
    torus_emu_link_params_t link = cable(rate);
    host &sender = w.add(0), &receiver = w.add(1);

    link.latency = 100e-6;
    link.queue   = 4 * mib;
    w.set_all_links(link);
    receiver.jitter = msec;
    sender.send(receiver, 1024 * mib, mode);
    return 1024 * mib / (2 * rate);
}

double incast(world &w)
{
    unsigned nodes = add_hosts(w);

    for (unsigned node = 1; node < nodes; ++node) {
        w.hosts[node]->send(*w.hosts[0], 8 * mib, mode);
    }
    return static_cast<double>(w.sent) / (6 * cable_rate);
}

double halo(world &w)
{
    unsigned nodes = add_hosts(w);

    for (unsigned node = 0; node < nodes; ++node) {
        for (unsigned port = 0; port < 6; ++port) {
            w.hosts[node]->send(
                    *w.hosts[torus_shape_neighbor(&w.shape, node, port)], mib,
                    mode);
        }
    }
    return link_bound(w, static_cast<double>(w.sent));
}

double permutation(world &w)
{
    constexpr uint64_t length = mib;
    std::vector<unsigned> dests(add_hosts(w));
    double hops = 0;

    std::iota(dests.begin(), dests.end(), 0);
    for (unsigned node = 0; node < dests.size(); ++node) {
        std::swap(dests[node], dests[node + w.below(dests.size() - node)]);
        w.hosts[node]->send(*w.hosts[dests[node]], length, mode);
        hops += distance(w, node, dests[node]);
    }
    return link_bound(w, hops * length);
}

/* Each rank sends to the others in an order of its own, and starts another
 * message whenever one of its own has arrived. */
traffic all_to_all(uint64_t length)
{
    return [=](world &w) {
        unsigned nodes = add_hosts(w);
        auto left = std::make_shared<std::vector<std::vector<unsigned>>>(nodes);
        auto send_next = [&w, left, length](unsigned node) {
            std::vector<unsigned> &dests = (*left)[node];

            if (!dests.empty()) {
                std::swap(dests[w.below(dests.size())], dests.back());
                w.hosts[node]->send(*w.hosts[dests.back()], length, mode);
                dests.pop_back();
            }
        };
        double hops = 0;

        for (unsigned node = 0; node < nodes; ++node) {
            for (unsigned i = 1; i < nodes; ++i) {
                (*left)[node].push_back((node + i) % nodes);
                hops += distance(w, node, (node + i) % nodes);
            }

            w.hosts[node]->deliver_hook = [=](peer &p) {
                if (p.received == length) {
                    send_next(p.conn.addr.node);
                }
            };
            for (unsigned i = 0; i < all_to_all_window; ++i) {
                send_next(node);
            }
        }
        return link_bound(w, hops * static_cast<double>(length));
    };
}

std::vector<bench_case> all_cases()
{
    return {{"neighbor", "3x3x3", "cables", 5.4, true, transfer(1)},
            {"farthest", "3x3x3", "cables", 5.4, true, transfer(13)},
            {"ring", "8", "cables", 1.8, true, transfer(1)},
            {"descheduled", "3x3x3", "cables", 5.4, true,
             transfer(13, 4 * msec)},
            {"slow-path", "3x3x3", "cables", 4.6, true, slow_path},
            {"lossy", "3x3x3", "cables", 0, true, lossy},
            {"fast-cable", "2", "of bound", 0, true, fast_cable},
            {"incast", "3x3x3", "of bound", 0.8, true, incast},
            {"all-to-all", "3x3", "of bound", 0.8, true, all_to_all(4 * mib)},
            {"halo-8", "2x2x2", "of bound", 0.9, true, halo},
            {"halo-64", "4x4x4", "of bound", 0.9, true, halo},
            {"halo-512", "8x8x8", "of bound", 0.9, false, halo},
            {"halo-4096", "16x16x16", "of bound", 0.9, false, halo},
            {"all-to-all-8", "2x2x2", "of bound", 0.8, true, all_to_all(mib)},
            {"all-to-all-64", "4x4x4", "of bound", 0.8, true,
             all_to_all(128 * kib)},
            {"all-to-all-512", "8x8x8", "of bound", 0.8, false,
             all_to_all(32 * kib)},
            {"permutation-8", "2x2x2", "of bound", 0, true, permutation},
            {"permutation-64", "4x4x4", "of bound", 0, true, permutation},
            {"permutation-512", "8x8x8", "of bound", 0, false, permutation},
            {"permutation-4096", "16x16x16", "of bound", 0, false,
             permutation}};
}

/* Of this process's CPU time, which other work does not stretch. */
double seconds_of(const std::function<void()> &work)
{
    clock_t start = clock();

    work();
    return static_cast<double>(clock() - start) / CLOCKS_PER_SEC;
}

bool run(const bench_case &c)
{
    world w(c.dims);
    uint64_t start = w.now;
    double bound   = c.start(w);
    double resent = 0, stored = 0, peers = 0, failures = 0;

    w.require(w.run_until_delivered(60 * sec), "the traffic finishes");
    for (const auto &h : w.hosts) {
        resent += static_cast<double>(h->proto.counters.resent_bytes);
        failures += static_cast<double>(h->proto.counters.path_failures);
        stored += static_cast<double>(h->peak_inbox_blocks) * TORUS_BLOCK_SIZE;
        peers += static_cast<double>(h->peers.size());
    }

    double result = bound * sec / static_cast<double>(w.now - start);
    printf("%-17s %-9s %5.2f %-8s %6.2f %6.1f%% %9.0f %11.1f%s\n", c.name,
           c.dims, result, c.unit, c.target,
           100 * resent / static_cast<double>(w.sent), failures,
           ((stored / peers) + sizeof(torus_conn_t)) / kib,
           (result < c.target) ? "  MISSED" : "");
    fflush(stdout);
    return result >= c.target;
}

/* The CPU time that an idle progress takes among peers that were in use, in the
 * best of some rounds. Keeping watch on them costs the packets that it prints.
 */
double time_quiet_peers(const char *dims)
{
    constexpr unsigned calls = 1000000, rounds = 5;
    world w(dims);
    unsigned nodes = add_hosts(w);
    host &hub      = *w.hosts[0];
    double best    = 1;

    for (unsigned node = 1; node < nodes; ++node) {
        hub.send(*w.hosts[node], 8, write_mode::copy);
    }

    w.require(w.run_until_delivered(sec), "the traffic finishes");
    w.run_for(100 * msec);

    uint64_t before = hub.proto.counters.tx_packets;
    for (unsigned round = 0; round < rounds; ++round) {
        w.run_for(sec);
        best = std::min(best, seconds_of([&] {
                                  for (unsigned i = 0; i < calls; ++i) {
                                      torus_proto_receive(&hub.proto, w.now);
                                      torus_proto_transmit(&hub.proto, w.now);
                                  }
                              }) / calls);
    }

    printf("%4u quiet peers: %zu bytes each, %.1f ns of CPU a progress, "
           "%.0f packets a second\n",
           nodes - 1, sizeof(torus_conn_t), best * 1e9,
           static_cast<double>(hub.proto.counters.tx_packets - before) /
                   rounds);
    return best;
}

bool run_quiet_peers()
{
    double few = time_quiet_peers("2x2x2");
    bool met   = true;

    for (const char *dims : {"4x4x4", "8x8x8", "16x16x16"}) {
        met &= time_quiet_peers(dims) < (2 * few);
    }
    return met;
}

int run_all(const std::vector<std::string> &names)
{
    std::vector<bench_case> cases = all_cases();
    bool met                      = true;

    for (const std::string &name : names) {
        if ((name != "quiet") &&
            std::none_of(cases.begin(), cases.end(),
                         [&](const bench_case &c) { return name == c.name; })) {
            fprintf(stderr, "simulate: there is no case '%s'. The cases:\n",
                    name.c_str());
            for (const bench_case &c : cases) {
                fprintf(stderr, "  %s%s\n", c.name,
                        c.by_default ? "" : " (only by name)");
            }
            fprintf(stderr, "  quiet (only by name)\n");
            return 2;
        }
    }

    printf("Emulator on a virtual clock; cables of 500 Mbit/s, but fast-cable's of 40 Gbit/s\n"
           "case              shape     result         target  resent paths lost KiB a peer\n");
    for (const bench_case &c : cases) {
        if (names.empty()
                    ? c.by_default
                    : (std::count(names.begin(), names.end(), c.name) > 0)) {
            met &= run(c);
        }
    }

    if (std::count(names.begin(), names.end(), "quiet") > 0) {
        met &= run_quiet_peers();
    }

    return met ? 0 : 1;
}

} // namespace

int main(int argc, char **argv)
{
    try {
        return run_all({argv + 1, argv + argc});
    } catch (const std::exception &error) {
        fprintf(stderr, "simulate: %s\n", error.what());
        return 1;
    }
}
