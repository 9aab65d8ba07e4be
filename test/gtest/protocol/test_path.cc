/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Cables that fail, heal, and carry packets of different lengths. */

#include "fixture.h"

#include <cerrno>

using namespace sim;

namespace {

enum class cut {
    silent,
    unplugged,
    outward_only,
    inward_only,
    at_receiver
};

constexpr uint64_t max_stall = 100 * msec;

class protocol_cut : public two_hosts, public testing::WithParamInterface<cut> {
protected:
    void cut_port(unsigned port)
    {
        link.loss = 1;
        switch (GetParam()) {
        case cut::silent:
            torus_emu_set_cable(w.emu, 0, port, TORUS_EMU_CABLE_CUT);
            break;
        case cut::unplugged:
            torus_emu_set_cable(w.emu, 0, port, TORUS_EMU_CABLE_UNPLUGGED);
            break;
        case cut::outward_only:
            torus_emu_set_link(w.emu, 0, port, &link);
            break;
        case cut::inward_only:
            torus_emu_set_link(w.emu, torus_shape_neighbor(&w.shape, 0, port),
                               port ^ 1, &link);
            break;
        case cut::at_receiver:
            torus_emu_set_cable(w.emu, 13, port, TORUS_EMU_CABLE_CUT);
        }
    }

    /* Cuts all ports but one in turn, while "pump" keeps traffic going. */
    void cut_five(unsigned spared, const std::function<void()> &pump)
    {
        for (unsigned i = 1; i < 6; ++i) {
            pump();
            cut_port((spared + i) % 6);
        }

        pump();
        finish();
        EXPECT_LT(b.to(a).longest_stall, max_stall);
        EXPECT_LT(a.to(b).longest_stall, max_stall);
    }

    void mend()
    {
        w.set_all_links(cable());
        w.set_node_cables(0, TORUS_EMU_CABLE_WHOLE);
        w.set_node_cables(13, TORUS_EMU_CABLE_WHOLE);
    }
};

using protocol_path = two_hosts;

} // namespace

INSTANTIATE_TEST_SUITE_P(each_kind, protocol_cut,
                         testing::Values(cut::silent, cut::unplugged,
                                         cut::outward_only, cut::inward_only,
                                         cut::at_receiver));

TEST_P(protocol_cut, bulk_stalls_briefly)
{
    a.send(b, 200 * mib, write_mode::lend_constant);
    cut_five(1, [this] { w.run_for(120 * msec); });
}

TEST_P(protocol_cut, two_way_bulk_stalls_briefly)
{
    a.send(b, 200 * mib, write_mode::lend_constant);
    b.send(a, 200 * mib, write_mode::lend_constant);
    cut_five(4, [this] { w.run_for(120 * msec); });
}

TEST_P(protocol_cut, small_messages_stall_briefly)
{
    for (unsigned spared = 0; spared < 6; ++spared) {
        mend();
        cut_five(spared, [this] {
            for (unsigned i = 0; i < 150; ++i) {
                a.send(b, 8);
                w.run_for(msec);
            }
        });
    }
}

TEST_P(protocol_cut, healed_path_is_taken_back)
{
    cut_port(2);
    transfer(32 * mib, write_mode::lend_constant);
    mend();

    uint64_t before = port_bytes(2);
    transfer(200 * mib, write_mode::lend_constant);
    EXPECT_GT(port_bytes(2) - before, 16 * mib);
}

TEST_F(protocol_path, transit_node_is_switched_off)
{
    a.send(b, 100 * mib, write_mode::lend_constant);
    w.run_for(50 * msec);
    w.set_node_cables(1, TORUS_EMU_CABLE_UNPLUGGED);
    finish();
    EXPECT_GT(a.proto.counters.path_failures, 0U);
    EXPECT_LT(b.to(a).longest_stall, max_stall);
}

TEST_F(protocol_path, descheduled_receiver_costs_no_resend)
{
    b.jitter = 30 * msec;
    transfer(100 * mib, write_mode::lend_constant);
    EXPECT_EQ(0U, a.proto.counters.path_failures);
    EXPECT_LT(a.proto.counters.resent_bytes, mib);
}

TEST_F(protocol_path, slow_path_gets_its_share_only)
{
    link.rate /= 10;
    torus_emu_set_link(w.emu, 0, 2, &link);
    transfer(64 * mib, write_mode::lend_constant);
    EXPECT_LT(port_bytes(2), port_bytes(0) / 5);
    EXPECT_GT(port_bytes(2), port_bytes(0) / 20);
}

TEST_F(protocol_path, each_path_finds_its_own_packet_size)
{
    link.max_packet = 1472;
    torus_emu_set_link(w.emu, 0, 2, &link);
    link.max_packet = 1300;
    torus_emu_set_link(w.emu, 0, 5, &link);
    transfer(64 * mib, write_mode::lend_constant);

    for (const torus_path_t &path : a.to(b).conn.paths) {
        EXPECT_EQ((path.route.port == 2)   ? 1472
                  : (path.route.port == 5) ? TORUS_EMU_SAFE_PACKET
                                           : TORUS_EMU_MAX_PACKET,
                  path.packet_size);
    }
}

TEST_F(protocol_path, mtu_shrinks_under_traffic)
{
    a.send(b, 64 * mib, write_mode::lend_constant);
    w.run_for(50 * msec);
    ASSERT_EQ(TORUS_EMU_MAX_PACKET, a.to(b).conn.paths[0].packet_size);

    link.max_packet = 1472;
    w.set_all_links(link);
    finish();
    EXPECT_EQ(1472, a.to(b).conn.paths[0].packet_size);
    EXPECT_LT(b.to(a).longest_stall, max_stall);
}

TEST_F(protocol_path, first_cable_refuses_long_packets)
{
    transfer(mib);
    a.send_hook = [](const torus_nic_burst_t &burst) {
        return (std::min(burst.packet_size, burst.length) > 1472) ? -EMSGSIZE
                                                                  : 0;
    };
    transfer(8 * mib);
    EXPECT_EQ(0U, a.proto.counters.path_failures);
    EXPECT_EQ(0U, a.proto.counters.resent_bytes);
}
