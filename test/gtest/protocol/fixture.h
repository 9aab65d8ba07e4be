/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_PROTOCOL_FIXTURE_H_
#define TORUS_TEST_PROTOCOL_FIXTURE_H_

#include <sim/simulation.h>

#include <gtest/gtest.h>

/* Two hosts at opposite corners of a 3x3x3 torus, and a check for leaks. */
class two_hosts : public testing::Test {
protected:
    struct leak_check {
        long before = sim::live_allocations();

        ~leak_check()
        {
            EXPECT_EQ(before, sim::live_allocations());
        }
    };

    /* Sends from a to b, and expects all that was ever sent to arrive. */
    void transfer(uint64_t length, sim::write_mode mode = sim::write_mode::lend)
    {
        a.send(b, length, mode);
        finish();
    }

    void finish()
    {
        EXPECT_TRUE(w.run_until_delivered(20 * sim::sec));
    }

    torus_end_t wait_for_end(sim::peer &p, uint64_t limit)
    {
        w.run_until([&p] { return p.ended_at != 0; }, limit);
        return p.conn.end;
    }

    uint64_t port_bytes(unsigned port)
    {
        torus_emu_counters_t counters = {};

        EXPECT_EQ(0, torus_emu_link_counters(w.emu, 0, port, &counters));
        return counters.bytes;
    }

    static const torus_wire_header_t &header_of(const torus_nic_burst_t &burst)
    {
        return *static_cast<const torus_wire_header_t *>(burst.iov->iov_base);
    }

    leak_check leaks;
    sim::world w{"3x3x3"};
    sim::host &a                 = w.add(0);
    sim::host &b                 = w.add(13);
    torus_emu_link_params_t link = sim::cable();
};

#endif
