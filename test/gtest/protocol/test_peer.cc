/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Peers that leave, die, stop or are cut off. */

#include "fixture.h"

using namespace sim;

using protocol_peer = two_hosts;

TEST_F(protocol_peer, goodbye_follows_the_last_byte_under_loss)
{
    link.loss = 0.1;
    w.set_all_links(link);
    for (unsigned i = 1; i <= 50; ++i) {
        host &leaver = w.add(0);

        leaver.send(b, i * kib);
        leaver.leave();
        ASSERT_TRUE(w.run_until([&] { return !leaver.is_alive(); }, 5 * sec));
        EXPECT_EQ(i * kib, b.to(leaver).received);
        EXPECT_EQ(TORUS_END_LEFT, b.to(leaver).conn.end);
    }
}

TEST_F(protocol_peer, both_leave_at_once)
{
    a.send(b, mib);
    b.send(a, mib);
    a.leave();
    b.leave();
    w.run_for(100 * msec);
    EXPECT_FALSE(a.is_alive());
    EXPECT_FALSE(b.is_alive());
}

TEST_F(protocol_peer, blocked_receiver_gets_all_before_the_goodbye)
{
    b.pause(true);
    a.send(b, 100 * kib);
    a.leave();
    EXPECT_EQ(TORUS_END_LEFT, wait_for_end(b.to(a), sec));
    EXPECT_EQ(100 * kib, b.to(a).received);
}

TEST_F(protocol_peer, killed_receiver_is_reported_to_its_sender)
{
    b.pause(true);
    a.send(b, 32 * mib);
    w.run_for(sec);
    b.kill();
    EXPECT_EQ(TORUS_END_DIED, wait_for_end(a.to(b), sec));
}

TEST_F(protocol_peer, killed_sender_is_reported_to_a_quiet_receiver)
{
    transfer(8);
    w.run_for(sec);
    a.kill();
    EXPECT_EQ(TORUS_END_DIED, wait_for_end(b.to(a), sec));
}

/* The keepalive takes 32 in turn, so the time grows with their number. */
TEST_F(protocol_peer, death_among_quiet_peers_is_found_in_turn)
{
    for (const unsigned batches : {1, 8}) {
        host &hub = w.add(1);
        std::vector<host *> others;

        for (unsigned i = 0; i < (32 * batches); ++i) {
            others.push_back(&w.add(i % 27));
            hub.send(*others.back(), 8);
        }

        finish();
        for (unsigned i = 0; i < 16; ++i) {
            host &victim = *others[(i * others.size()) / 16];

            w.run_for(w.below(sec));
            victim.kill();
            EXPECT_EQ(TORUS_END_DIED,
                      wait_for_end(hub.to(victim),
                                   (batches * 500 * msec) + (100 * msec)));
        }
    }
}

TEST_F(protocol_peer, busy_peer_is_never_given_up)
{
    b.pause(true);
    a.send(b, 16 * mib);
    EXPECT_EQ(TORUS_END_NONE, wait_for_end(a.to(b), 5 * w.timeout));
    b.pause(false);
    finish();
}

TEST_F(protocol_peer, stopped_peer_is_never_given_up)
{
    b.stop_for(5 * w.timeout);
    a.send(b, mib);
    EXPECT_EQ(TORUS_END_NONE, wait_for_end(a.to(b), 5 * w.timeout));
    finish();
}

TEST_F(protocol_peer, being_stopped_is_not_the_peers_silence)
{
    w.set_node_cables(13, TORUS_EMU_CABLE_CUT);
    a.send(b, mib);
    w.run_for(sec);
    a.stop_for(5 * w.timeout);
    w.run_for((5 * w.timeout) + sec);
    w.set_node_cables(13, TORUS_EMU_CABLE_WHOLE);
    finish();
}

TEST_F(protocol_peer, short_timeout_is_kept_and_spares_the_stopped)
{
    a.proto.timeout = 100 * msec;
    b.stop_for(w.timeout);
    a.send(b, mib);
    EXPECT_EQ(TORUS_END_NONE, wait_for_end(a.to(b), 10 * sec));
    a.stop_for(sec);
    EXPECT_EQ(TORUS_END_NONE, wait_for_end(a.to(b), 2 * sec));

    w.set_node_cables(13, TORUS_EMU_CABLE_CUT);
    EXPECT_EQ(TORUS_END_CUT_OFF, wait_for_end(a.to(b), 130 * msec));
}

TEST_F(protocol_peer, survives_30_seconds_cut_off)
{
    a.send(b, 16 * mib);
    w.run_for(10 * msec);
    w.set_node_cables(13, TORUS_EMU_CABLE_UNPLUGGED);
    w.run_for(30 * sec);
    w.set_node_cables(13, TORUS_EMU_CABLE_WHOLE);
    EXPECT_TRUE(w.run_until_delivered(sec));
}

TEST_F(protocol_peer, cut_off_peer_fails_at_the_timeout)
{
    transfer(8);
    w.set_node_cables(13, TORUS_EMU_CABLE_CUT);
    a.send(b, mib);
    EXPECT_EQ(TORUS_END_NONE, wait_for_end(a.to(b), w.timeout - sec));
    EXPECT_EQ(TORUS_END_CUT_OFF, wait_for_end(a.to(b), 2 * sec));
    EXPECT_EQ(TORUS_END_CUT_OFF, wait_for_end(b.to(a), 2 * sec));
}

TEST_F(protocol_peer, abort_is_reported_to_the_peer)
{
    a.send(b, 16 * mib);
    w.run_for(5 * msec);
    torus_conn_abort(&b.to(a).conn);
    b.wake();
    EXPECT_EQ(TORUS_END_REJECTED, wait_for_end(a.to(b), sec));
    EXPECT_EQ(TORUS_END_ABORTED, b.to(a).conn.end);
}

TEST_F(protocol_peer, successor_in_the_slot_gets_no_old_packet)
{
    a.send(b, 16 * mib);
    w.run_for(5 * msec);
    b.kill();

    host &successor = w.add(13);
    ASSERT_EQ(b.addr.slot, successor.addr.slot);
    EXPECT_EQ(TORUS_END_REJECTED, wait_for_end(a.to(b), sec));
    EXPECT_GT(successor.proto.counters.dropped_packets, 0U);
    EXPECT_TRUE(successor.peers.empty());

    a.send(successor, mib);
    w.run_for(sec);
    EXPECT_EQ(mib, successor.to(a).received);
}
