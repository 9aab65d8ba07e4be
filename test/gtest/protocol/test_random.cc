/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Random traffic under random faults. TORUS_SIM_SEEDS sets how many seeds run
 * and TORUS_SIM_FIRST_SEED the first, so that one failure can be replayed.
 */

#include <sim/simulation.h>

#include <gtest/gtest.h>

#include <cerrno>
#include <malloc.h>
#include <set>

using namespace sim;

namespace {

class scenario {
public:
    explicit scenario(uint64_t seed, bool lossless = false)
        : w(shapes[seed % std::size(shapes)].first,
            lossless ? lossless_link(seed) : cable(), seed,
            shapes[seed % std::size(shapes)].second,
            {lossless, lossless && ((seed & 1) != 0),
             lossless && ((seed & 2) != 0)}),
          m_lossless(lossless)
    {
    }

    /* Returns a digest of what happened. */
    uint64_t play()
    {
        w.set_all_links(random_link(0.02));
        for (uint64_t count = 2 + w.below(4); count > 0; --count) {
            add_host();
        }

        for (uint64_t steps = 5 + w.below(40); steps > 0; --steps) {
            if (w.below(2) == 0) {
                send(random_host(), random_host());
            } else if (w.below(2) == 0) {
                disturb_network();
            } else {
                disturb_host(random_host());
            }

            w.run_for(up_to_bits(26));
        }

        heal();
        w.run_until([this] { return unkept_promise() == nullptr; }, 30 * sec);
        w.require(unkept_promise() == nullptr, unkept_promise());
        if (w.below(64) == 0) {
            cut_off_for_good(random_host().addr.node);
        }

        return w.now ^ w.total_traffic().bytes;
    }

private:
    static constexpr std::pair<const char *, const char *> shapes[] = {
            {"2", "no"},        {"2", nullptr},        {"3", nullptr},
            {"4", "no"},        {"6", nullptr},        {"3x3", nullptr},
            {"4x2", "no,yes"},  {"2x2x2", "no,no,no"}, {"2x2x2", nullptr},
            {"3x2x2", nullptr}, {"3x3x3", nullptr}};

    /* A lossless torus keeps its first links. The seed's low bits choose its
     * routes, packets and order. */
    static torus_emu_link_params_t lossless_link(uint64_t seed)
    {
        std::mt19937_64 random(seed);
        torus_emu_link_params_t link = cable(
                4e6 * static_cast<double>(random() % 256));

        link.queue      = kib << (random() % 10);
        link.reordering = ((seed & 4) != 0) ? 0.2 : 0;
        return link;
    }

    /* Every order of magnitude is as likely. */
    uint64_t up_to_bits(unsigned bits)
    {
        return 1 + w.below(2ULL << w.below(bits));
    }

    double maybe_up_to(double max)
    {
        return (w.below(2) == 0)
                       ? 0
                       : (max * static_cast<double>(w.below(1001)) / 1000);
    }

    unsigned random_node()
    {
        return w.below(torus_shape_nodes(&w.shape));
    }

    host &random_host()
    {
        return *w.hosts[w.below(w.hosts.size())];
    }

    torus_emu_link_params_t random_link(double max_chance)
    {
        static constexpr size_t sizes[] = {0, 0, 1252, 1472, 4000};
        torus_emu_link_params_t link    = {};

        link.rate        = (w.below(3) == 0)
                                   ? 0
                                   : (2e6 * static_cast<double>(up_to_bits(9)));
        link.latency     = maybe_up_to(1e-3);
        link.loss        = maybe_up_to(max_chance);
        link.duplication = maybe_up_to(max_chance);
        link.reordering  = maybe_up_to(max_chance);
        link.max_packet  = sizes[w.below(std::size(sizes))];
        link.queue       = (10 * kib) + up_to_bits(20);
        return link;
    }

    void add_host(int node = -1)
    {
        host &h = w.add((node < 0) ? random_node() : node);

        h.jitter              = (w.below(3) == 0) ? up_to_bits(23) : 0;
        h.proto.prompt_writes = w.below(3);
        h.deliver_hook        = [this, &h](peer &p) {
            if (m_healed || (w.below(64) != 0)) {
                return;
            }

            if (w.below(2) == 0) {
                send(h, *w.hosts[p.conn.token - 1]);
            } else {
                disturb_connection(h, p);
            }
        };
    }

    void send(host &from, host &to)
    {
        if (from.is_alive() && (m_leavers.count(&from) == 0)) {
            from.send(to, up_to_bits((w.below(100) == 0) ? 24 : 20),
                      (w.below(2) == 0) ? write_mode::copy : write_mode::lend);
        }
    }

    void disturb_network()
    {
        torus_emu_link_params_t link = random_link(0.5);
        auto state    = static_cast<torus_emu_cable_state_t>(w.below(3));
        unsigned node = random_host().addr.node;
        unsigned port = w.below(2UL * w.shape.ndims);

        switch (w.below(6)) {
        case 0:
            w.set_node_cables(random_node(), state);
            break;
        case 1:
            link.loss = 1;
            [[fallthrough]];
        case 2:
            torus_emu_set_link(w.emu, node, port, &link);
            break;
        case 3:
            w.set_all_links(random_link(0.1));
            break;
        default:
            torus_emu_set_cable(w.emu, node, port, state);
        }
    }

    void disturb_connection(host &h, peer &p)
    {
        switch (w.below(8)) {
        case 0:
            torus_conn_abort(&p.conn);
            break;
        case 1:
        case 2:
            torus_conn_detach(&p.conn);
            w.note(p.borrowed == 0, "detach returns all loans");
            break;
        case 3:
            torus_conn_check(&p.conn, w.now);
            break;
        default:
            h.pause(w.below(2) == 0);
        }

        if (p.conn.aborting) {
            m_aborted.insert(std::minmax(h.token, p.conn.token));
        }
        h.wake();
    }

    void disturb_host(host &h)
    {
        static constexpr int errors[] = {-EAGAIN, -EMSGSIZE, -ENETUNREACH};
        int error                     = errors[w.below(std::size(errors))];

        if (!h.is_alive()) {
            add_host(h.addr.node);
            return;
        }

        switch (w.below(10)) {
        case 0:
            h.kill();
            add_host(h.addr.node); /* Most often in the same slot */
            break;
        case 1:
            m_leavers.insert(&h);
            h.leave();
            break;
        case 2:
        case 3:
            h.stop_for(up_to_bits(30));
            break;
        case 4:
            /* Without memory, a lossless connection can only end */
            fail_allocations(m_lossless ? 0 : w.below(20), w.now);
            break;
        case 5:
            h.send_hook = [this, error](const torus_nic_burst_t &) {
                return (w.below(8) == 0) ? error : 0;
            };
            break;
        default:
            disturb_connection(h, h.to(random_host()));
        }
    }

    /* Ends what would stop the traffic for good, and keeps mild faults. */
    void heal()
    {
        m_healed = true;
        fail_allocations(0);
        w.set_all_links(random_link(0.02));
        for (unsigned node = 0; node < torus_shape_nodes(&w.shape); ++node) {
            w.set_node_cables(node, TORUS_EMU_CABLE_WHOLE);
        }

        for (auto &h : w.hosts) {
            h->send_hook = nullptr;
            h->pause(false);
        }
    }

    /* Of those that were in use, and lead into or out of the node. */
    size_t connections_across(unsigned node) const
    {
        size_t count = 0;

        for (const auto &h : w.hosts) {
            for (const auto &[token, p] : h->peers) {
                count += torus_list_is_linked(&p.conn.open) &&
                         w.hosts[token - 1]->is_alive() &&
                         ((h->addr.node == node) != (p.conn.addr.node == node));
            }
        }
        return count;
    }

    void cut_off_for_good(unsigned node)
    {
        w.run_for(2 * sec); /* For stopped hosts to wake */

        const size_t before = connections_across(node);
        w.set_node_cables(node, (w.below(2) == 0) ? TORUS_EMU_CABLE_CUT
                                                  : TORUS_EMU_CABLE_UNPLUGGED);
        w.run_for(30 * sec);
        w.require(connections_across(node) >= before, "30 s are survived");
        w.run_for(w.timeout - (28 * sec));
        w.require(connections_across(node) == 0, "a cut-off peer is given up");
    }

    const char *unkept_promise(host &from, const peer &p, host &to)
    {
        auto far_end      = to.peers.find(from.token);
        uint64_t received = (far_end == to.peers.end())
                                    ? 0
                                    : far_end->second.received;
        bool has_left     = !from.is_alive() && from.proto.leaving &&
                        torus_proto_has_left(&from.proto) && (p.ended_at != 0);
        bool doomed = !to.is_alive() ||
                      (m_aborted.count(std::minmax(from.token, to.token)) > 0);

        if (received > p.conn.tx.outbox.end) {
            return "only what was written is delivered";
        }

        if (doomed) {
            return (from.is_alive() && (p.ended_at == 0) &&
                    ((p.conn.tx.consumed < p.wanted) || (p.received > 0)))
                           ? "a connection to a peer that is gone ends"
                           : nullptr;
        }

        if (!from.is_alive() && !has_left) {
            return nullptr;
        }

        if (received != p.wanted) {
            return "all that is sent is delivered";
        }

        if (has_left) {
            return ((far_end == to.peers.end()) ||
                    (far_end->second.conn.end == TORUS_END_LEFT))
                           ? nullptr
                           : "a goodbye is heard";
        }

        if (!p.is_open()) {
            return "a live peer is never given up";
        }

        return ((p.borrowed > 0) || (p.conn.tx.outbox.block_count > 0) ||
                (p.conn.rx.inbox != nullptr))
                       ? "a quiet connection holds no memory"
                       : nullptr;
    }

    const char *unkept_promise()
    {
        for (auto &h : w.hosts) {
            if (h->is_alive() && (m_leavers.count(h.get()) > 0)) {
                return "leaving ends";
            }

            for (auto &[token, p] : h->peers) {
                if (const char *promise = unkept_promise(*h, p,
                                                         *w.hosts[token - 1])) {
                    return promise;
                }
            }
        }

        return nullptr;
    }

    world w;
    bool m_lossless;
    std::set<host *> m_leavers;
    std::set<std::pair<uint64_t, uint64_t>> m_aborted;
    bool m_healed = false;
};

uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);

    return (text != nullptr) ? std::stoull(text) : fallback;
}

void play_seeds(bool lossless, uint64_t default_count)
{
    uint64_t first = setting("TORUS_SIM_FIRST_SEED", 1);
    uint64_t end   = first + setting("TORUS_SIM_SEEDS", default_count);

    /* Or a third of the time goes on page faults */
    mallopt(M_TRIM_THRESHOLD, 1024 * mib);
    mallopt(M_MMAP_THRESHOLD, 32 * mib);

    for (uint64_t seed = first; seed < end; ++seed) {
        long allocations = live_allocations();

        SCOPED_TRACE("replay with TORUS_SIM_SEEDS=1 TORUS_SIM_FIRST_SEED=" +
                     std::to_string(seed));
        ASSERT_NO_THROW(scenario(seed, lossless).play());
        ASSERT_EQ(allocations, live_allocations()) << "memory leaked";
    }
}

} // namespace

TEST(protocol_random, keeps_its_promises)
{
    play_seeds(false, 3000);
}

TEST(protocol_random, keeps_them_on_lossless_hardware)
{
    play_seeds(true, 800);
}

TEST(protocol_random, replays_from_its_seed)
{
    for (uint64_t seed = 1; seed <= 20; ++seed) {
        uint64_t digest = scenario(seed).play();

        EXPECT_EQ(digest, scenario(seed).play());
        EXPECT_NE(digest, scenario(seed + 1).play());
    }
}
