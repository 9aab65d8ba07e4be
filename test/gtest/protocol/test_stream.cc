/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Delivery, buffers and flow control. */

#include "fixture.h"

#include <cerrno>
#include <utility>

using namespace sim;

using protocol_stream = two_hosts;

TEST_F(protocol_stream, delivers_every_size_near_a_boundary)
{
    constexpr uint64_t header = sizeof(torus_wire_header_t);

    for (uint64_t boundary : {uint64_t{65}, TORUS_EMU_SAFE_PACKET - header,
                              TORUS_EMU_MAX_PACKET - header, 64 * kib}) {
        for (uint64_t size = boundary - 64; size <= (boundary + 64); ++size) {
            transfer(size, write_mode::lend);
            transfer(size, write_mode::copy);
        }
    }

    EXPECT_EQ(0U, a.proto.counters.resent_bytes);
}

TEST_F(protocol_stream, delivers_to_itself_without_a_cable)
{
    a.send(a, mib);
    finish();
    EXPECT_EQ(0U, w.total_traffic().packets);
}

TEST_F(protocol_stream, small_message_takes_one_shortest_path)
{
    transfer(8);
    EXPECT_EQ(3U, w.total_traffic().packets);
}

TEST_F(protocol_stream, burst_of_small_messages_shares_packets)
{
    for (unsigned i = 0; i < 100; ++i) {
        a.send(b, 8);
    }

    finish();
    EXPECT_EQ(2U, a.proto.counters.tx_packets);
}

TEST_F(protocol_stream, large_transfer_uses_all_six_cables)
{
    transfer(24 * mib);
    for (unsigned port = 0; port < 6; ++port) {
        EXPECT_GT(port_bytes(port), 3 * mib) << torus_port_name(port);
    }
}

TEST_F(protocol_stream, loss_causes_resends)
{
    link.loss = 0.05;
    w.set_all_links(link);
    transfer(8 * mib);
    EXPECT_GT(a.proto.counters.resent_bytes, 400 * kib);
    EXPECT_LT(a.proto.counters.resent_bytes, 4 * mib);
}

TEST_F(protocol_stream, lost_last_packet_is_resent)
{
    a.send_hook = [dropped = false](const torus_nic_burst_t &) mutable {
        return std::exchange(dropped, true) ? 0 : 1;
    };
    a.send(b, 8);
    EXPECT_TRUE(w.run_until_delivered(20 * msec));
    EXPECT_EQ(8U, a.proto.counters.resent_bytes);
}

TEST_F(protocol_stream, duplicates_are_delivered_once)
{
    link.duplication = 0.3;
    w.set_all_links(link);
    transfer(4 * mib);
    w.run_for(sec);
    EXPECT_GT(b.proto.counters.rx_packets, a.proto.counters.tx_packets);
    EXPECT_EQ(4 * mib, b.to(a).received);
}

TEST_F(protocol_stream, reordered_packets_are_delivered_in_order)
{
    link.reordering = 0.3;
    w.set_all_links(link);
    transfer(4 * mib);
    EXPECT_GT(b.peak_inbox_blocks, 0U);
}

TEST_F(protocol_stream, all_to_all_survives_bad_cables)
{
    link.loss = link.duplication = link.reordering = 0.05;
    w.set_all_links(link);
    for (unsigned node = 1; node < 27; node += 3) {
        w.add(node);
    }

    for (auto &from : w.hosts) {
        for (auto &to : w.hosts) {
            from->send(*to, 100 * kib);
        }
    }

    finish();
    EXPECT_GT(w.total_traffic().lost, 0U);
}

TEST_F(protocol_stream, full_nic_queue_loses_nothing)
{
    a.send_hook = [this](const torus_nic_burst_t &) {
        return (w.below(2) == 0) ? -EAGAIN : 0;
    };
    transfer(4 * mib);
    EXPECT_EQ(0U, a.proto.counters.resent_bytes);
}

TEST_F(protocol_stream, survives_failed_allocations)
{
    fail_allocations(3);
    b.send(a, 2 * mib, write_mode::copy);
    transfer(2 * mib);
    EXPECT_GT(a.proto.counters.resent_bytes, 0U);
}

TEST_F(protocol_stream, packet_numbers_and_microseconds_wrap)
{
    link.loss       = 0.01;
    link.max_packet = TORUS_EMU_SAFE_PACKET;
    w.set_all_links(link);
    ASSERT_LT(w.now / usec, UINT32_MAX);
    ASSERT_GT(a.to(b).conn.paths[0].next_number, UINT32_MAX / 2);
    transfer(16 * mib);
    EXPECT_GT(w.now / usec, UINT32_MAX);
    EXPECT_LT(a.to(b).conn.paths[0].next_number, UINT32_MAX / 2);
}

TEST_F(protocol_stream, long_idle_sender_wakes)
{
    transfer(mib);
    a.stop_for(3 * 3600 * sec);
    b.stop_for(3 * 3600 * sec);
    w.run_for(3 * 3600 * sec);
    transfer(mib);
    EXPECT_TRUE(a.to(b).is_open());
}

TEST_F(protocol_stream, blocked_receiver_bounds_memory_on_both_sides)
{
    transfer(mib);
    b.pause(true);
    a.send(b, 64 * mib, write_mode::copy);
    w.run_for(2 * w.timeout);

    EXPECT_EQ(mib, w.delivered);
    EXPECT_LE(b.peak_inbox_blocks, (TORUS_INBOX_WINDOW / TORUS_BLOCK_SIZE) + 1);
    EXPECT_LE(a.to(b).conn.tx.outbox.end, 10 * mib);
    b.pause(false);
    finish();
}

TEST_F(protocol_stream, flood_at_a_blocked_receiver_is_bounded)
{
    b.pause(true);
    for (unsigned node = 0; node < 27; ++node) {
        w.add(node).send(b, 2 * mib, write_mode::lend_constant);
    }

    w.run_for(sec);
    EXPECT_LE(b.peak_inbox_blocks, 27 * (256 * kib / TORUS_BLOCK_SIZE));
    b.pause(false);
    finish();
}

TEST_F(protocol_stream, bytes_after_gaps_are_bounded_for_all_peers)
{
    struct {
        torus_wire_header_t header;
        char payload;
    } __attribute__((packed)) packet = {};
    host &broken                     = w.add(13);

    packet.header.token       = b.token;
    packet.header.source_node = broken.addr.node;
    packet.header.source_slot = broken.addr.slot;
    packet.header.version     = TORUS_WIRE_VERSION;
    packet.header.length      = sizeof(packet.payload);
    broken.stop_for(w.timeout);

    /* Each byte takes a block of its own */
    for (unsigned i = 0; i < (512 * mib / TORUS_BLOCK_SIZE); ++i) {
        packet.header.source = 1000 + (i / 4);
        packet.header.offset = 1 + ((i % 4) * TORUS_BLOCK_SIZE);
        broken.inject(b.addr, &packet, sizeof(packet));
        w.run_for(2 * usec);
    }

    EXPECT_EQ(256 * mib / TORUS_BLOCK_SIZE, b.peak_inbox_blocks);
    transfer(mib);
}

TEST_F(protocol_stream, loan_lasts_until_delivery)
{
    b.pause(true);
    a.send(b, 100 * kib);
    w.run_for(sec);
    EXPECT_EQ(1U, a.to(b).borrowed);

    b.pause(false);
    w.run_for(5 * msec);
    EXPECT_EQ(0U, a.to(b).borrowed);
}

/* The simulation spoils each buffer on release, and checks what arrives. */
TEST_F(protocol_stream, detached_buffers_are_not_read_for_resends)
{
    link.loss = 0.1;
    w.set_all_links(link);
    a.send(b, 2 * mib);
    w.run_for(2 * msec);
    ASSERT_GT(a.to(b).borrowed, 0U);

    torus_conn_detach(&a.to(b).conn);
    EXPECT_EQ(0U, a.to(b).borrowed);
    finish();
}

TEST_F(protocol_stream, detach_without_memory_aborts)
{
    a.send(b, mib);
    fail_allocations(1);
    torus_conn_detach(&a.to(b).conn);
    fail_allocations(0);
    EXPECT_EQ(0U, a.to(b).borrowed);
    EXPECT_EQ(TORUS_END_ABORTED, wait_for_end(a.to(b), msec));
}

TEST_F(protocol_stream, replies_from_inside_delivery)
{
    b.deliver_hook = [this](peer &p) {
        b.send(a, p.received - p.wanted, write_mode::copy);
    };
    transfer(16 * mib);
    EXPECT_EQ(16 * mib, a.to(b).received);
}

TEST_F(protocol_stream, junk_is_counted_and_dropped)
{
    host &stranger = w.add(1);
    std::vector<char> junk(200);

    a.send(b, mib);
    for (size_t length = 1; length <= junk.size(); ++length) {
        for (char &byte : junk) {
            byte = static_cast<char>(w.below(256));
        }
        stranger.inject(b.addr, junk.data(), length);
    }

    finish();
    EXPECT_EQ(junk.size(), b.proto.counters.dropped_packets);
    EXPECT_EQ(1U, b.peers.size());
}

TEST_F(protocol_stream, cut_off_and_foreign_packets_are_dropped)
{
    struct {
        torus_wire_header_t header;
        char payload[8];
    } packet = {};

    a.send_hook = [&packet](const torus_nic_burst_t &burst) {
        packet.header = header_of(burst);
        return 1;
    };
    a.send(b, sizeof(packet.payload));
    a.send_hook = nullptr;

    /* The payload is wrong, so delivering any of these would be noticed */
    for (size_t length = 1; length < sizeof(packet); ++length) {
        a.inject(b.addr, &packet, length);
    }

    packet.header.offset = TORUS_INBOX_WINDOW;
    a.inject(b.addr, &packet, sizeof(packet));
    packet.header.offset = 0;
    packet.header.token += 100;
    a.inject(b.addr, &packet, sizeof(packet));

    finish();
    EXPECT_EQ(sizeof(packet) + 1, b.proto.counters.dropped_packets);
}

TEST_F(protocol_stream, ping_pong_costs_one_burst_each_way)
{
    const unsigned warm_up = 100, counted = 50;
    unsigned bursts = 0;

    link.rate *= 80;
    w.set_all_links(link);
    a.send_hook = b.send_hook = [&bursts](const torus_nic_burst_t &) {
        ++bursts;
        return 0;
    };

    for (unsigned i = 0; i < warm_up + counted; ++i) {
        bursts = (i == warm_up) ? 0 : bursts;
        a.send(b, 20 * kib);
        ASSERT_TRUE(w.run_until_delivered(20 * msec));
        b.send(a, 20 * kib);
        ASSERT_TRUE(w.run_until_delivered(20 * msec));
    }

    EXPECT_EQ(2 * counted, bursts);
}

TEST_F(protocol_stream, appetite_ends_while_bytes_wait)
{
    torus_conn_t *conn = &a.to(b).conn;

    EXPECT_GT(torus_conn_appetite(conn), 0U);
    a.send(b, 4 * mib);
    w.run_for(msec);
    EXPECT_EQ(0U, torus_conn_appetite(conn));
    finish();
    EXPECT_GT(torus_conn_appetite(conn), 0U);
    EXPECT_LT(torus_conn_appetite(conn), 4 * mib);
}
