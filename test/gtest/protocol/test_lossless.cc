/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The protocol on a NIC that declares itself reliable. */

#include <sim/simulation.h>

#include <gtest/gtest.h>

#include <cerrno>

using namespace sim;

namespace {

constexpr torus_emu_hardware_t blue_gene  = {true, true, true};
constexpr torus_emu_hardware_t six_routes = {true, false, true};

/* Two hosts at opposite corners of a 3x3x3 torus. */
struct pair_on {
    explicit pair_on(torus_emu_hardware_t hardware,
                     const torus_emu_link_params_t &link = cable())
        : w("3x3x3", link, 1, nullptr, hardware)
    {
    }

    /* Returns the payload's rate, in cables. */
    double transfer(uint64_t length)
    {
        uint64_t start = w.now;

        a.send(b, length);
        EXPECT_TRUE(w.run_until_delivered(20 * sec));
        return static_cast<double>(length * sec) /
               static_cast<double>(w.now - start) / cable_rate;
    }

    torus_end_t end_of(host &from, host &to)
    {
        w.run_until([&] { return from.to(to).ended_at != 0; }, 2 * sec);
        return from.to(to).conn.end;
    }

    /* The NIC takes the next DATA that a sends, and loses it. */
    void lose_one_burst()
    {
        a.send_hook = [lost = false](const torus_nic_burst_t &burst) mutable {
            bool lose = !lost && (burst.length > sizeof(torus_wire_header_t));

            lost = lost || lose;
            return lose ? 1 : 0;
        };
    }

    world w;
    host &a = w.add(0);
    host &b = w.add(13);
};

} // namespace

TEST(protocol_lossless, fills_a_cable_with_short_headers)
{
    pair_on p(blue_gene);

    /* Whole headers would leave 208 bytes of 256 */
    EXPECT_GT(p.transfer(8 * mib), 0.93);
    EXPECT_EQ(0U, p.a.proto.counters.resent_bytes);
    EXPECT_EQ(0U, p.b.proto.counters.dropped_packets);
    EXPECT_EQ(0U, p.b.peak_inbox_blocks);
    EXPECT_LT(p.b.proto.counters.tx_packets * 30,
              p.a.proto.counters.tx_packets);
}

TEST(protocol_lossless, stripes_over_all_routes)
{
    EXPECT_GT(pair_on(six_routes).transfer(32 * mib), 5.3);
}

TEST(protocol_lossless, a_reply_carries_the_acknowledgement)
{
    pair_on p(blue_gene);

    for (int i = 0; i < 100; ++i) {
        p.transfer(8);
        p.b.send(p.a, 8);
        EXPECT_TRUE(p.w.run_until_delivered(sec));
    }

    /* But for the first, which opens the window */
    EXPECT_LE(p.a.proto.counters.tx_packets, 101U);
    EXPECT_LE(p.b.proto.counters.tx_packets, 101U);
}

TEST(protocol_lossless, stores_any_number_of_gaps)
{
    torus_emu_link_params_t link = cable(0);

    link.reordering = 0.2;
    pair_on p(blue_gene, link);

    p.a.proto.prompt_writes = UINT32_MAX;
    for (int i = 0; i < 20000; ++i) {
        p.a.send(p.b, 8, write_mode::copy);
    }

    EXPECT_TRUE(p.w.run_until_delivered(sec));
    EXPECT_EQ(0U, p.a.proto.counters.resent_bytes);
}

TEST(protocol_lossless, incast_waits_and_loses_nothing)
{
    pair_on p(blue_gene);

    p.b.stop_for(300 * msec);
    for (unsigned node = 1; node < 13; ++node) {
        p.w.add(node).send(p.b, 2 * mib);
    }

    p.transfer(2 * mib);
    EXPECT_EQ(0U, p.w.total_traffic().overflowed);
}

TEST(protocol_lossless, waits_for_its_only_cable_to_be_mended)
{
    pair_on p(blue_gene);

    p.w.set_node_cables(0, TORUS_EMU_CABLE_CUT);
    p.a.send(p.b, mib);
    EXPECT_FALSE(p.w.run_until_delivered(sec));
    p.w.set_node_cables(0, TORUS_EMU_CABLE_WHOLE);
    EXPECT_TRUE(p.w.run_until_delivered(sec));
}

TEST(protocol_lossless, repeats_a_report_that_found_the_nic_full)
{
    pair_on p(blue_gene);

    p.b.send_hook = [](const torus_nic_burst_t &) { return -EAGAIN; };
    p.transfer(100);
    p.w.run_for(msec);
    p.b.send_hook = nullptr;
    p.w.run_for(msec);
    EXPECT_EQ(100U, p.a.to(p.b).conn.tx.consumed);
}

TEST(protocol_lossless, a_loss_ends_the_connection_and_corrupts_nothing)
{
    /* Found by the next burst, and by a probe */
    for (uint64_t length : {mib, uint64_t{8}}) {
        pair_on p(blue_gene);

        p.transfer(8);
        p.lose_one_burst();
        p.a.send(p.b, length);
        EXPECT_EQ(TORUS_END_ABORTED, p.end_of(p.b, p.a));
        EXPECT_EQ(TORUS_END_REJECTED, p.end_of(p.a, p.b));
        EXPECT_EQ(8U, p.w.delivered);
    }
}

TEST(protocol_lossless, no_memory_to_store_ends_the_connection)
{
    pair_on p(blue_gene);

    p.transfer(8);
    p.b.pause(true);
    p.b.stop_for(10 * msec);
    p.a.send(p.b, 1000);
    p.w.run_for(5 * msec);
    fail_allocations(1);
    EXPECT_EQ(TORUS_END_ABORTED, p.end_of(p.b, p.a));
}

TEST(protocol_lossless, speaks_only_to_its_like)
{
    EXPECT_EQ(0U, torus_proto_dialect(&pair_on({}).a.proto));
    EXPECT_EQ(0U, torus_proto_dialect(&pair_on({false, true, true}).a.proto));
    EXPECT_NE(0U, torus_proto_dialect(&pair_on(blue_gene).a.proto));
    EXPECT_NE(torus_proto_dialect(&pair_on(six_routes).a.proto),
              torus_proto_dialect(&pair_on(blue_gene).a.proto));
}
