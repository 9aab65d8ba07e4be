/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_EMU_FIXTURE_H_
#define TORUS_TEST_EMU_FIXTURE_H_

#include <nic/emu/emu.h>

#include <gtest/gtest.h>

#include <cstring>
#include <set>
#include <stdexcept>
#include <vector>

/* A torus whose packets hold a number, repeated to fill them. */
class emu_fixture : public testing::Test {
protected:
    static constexpr uint64_t millisecond = 1000000;
    static constexpr uint64_t second      = 1000 * millisecond;

    /* On a ring, it goes toward +x for up to half the way round. */
    static constexpr unsigned forward_plane = 1;

    void TearDown() override
    {
        while (!m_nics.empty()) {
            close(*m_nics.begin());
        }

        if (emu != nullptr) {
            torus_emu_detach(emu);
        }
    }

    void create(const char *dims)
    {
        torus_shape_parse(dims, &params.shape);
        if (torus_emu_create(&params, &emu, error) != 0) {
            throw std::runtime_error(error);
        }
    }

    torus_nic_t *open(unsigned node)
    {
        torus_nic_t *nic;

        if (torus_emu_nic_open(emu, node, &nic) != 0) {
            throw std::runtime_error("cannot open a NIC");
        }

        m_nics.insert(nic);
        return nic;
    }

    void close(torus_nic_t *nic)
    {
        m_nics.erase(nic);
        nic->ops->close(nic);
    }

    int send(torus_nic_t *nic, torus_nic_addr_t dest, uint32_t number,
             size_t length = 4, unsigned plane = forward_plane) const
    {
        std::vector<uint32_t> words((length / 4) + 1, number);
        iovec iov               = {words.data(), length};
        torus_nic_burst_t burst = {dest, plane, &iov, 1, length, length, 0};

        return nic->ops->send(nic, &burst, now);
    }

    std::vector<uint32_t>
    receive(torus_nic_t *nic,
            torus_nic_event_type_t type = TORUS_NIC_EVENT_PACKETS)
    {
        std::vector<uint32_t> numbers;
        torus_nic_event_t event;

        torus_emu_advance(emu, now);
        while (nic->ops->poll(nic, &event, 1, now) > 0) {
            auto *words = static_cast<uint32_t *>(event.data);

            EXPECT_EQ(type, event.type);
            EXPECT_EQ(0, memcmp(words, words + 1, event.length - 4)) << "torn";
            numbers.push_back(words[0]);
        }

        return numbers;
    }

    torus_emu_counters_t counters(unsigned node, unsigned port)
    {
        torus_emu_counters_t result = {};

        EXPECT_EQ(0, torus_emu_link_counters(emu, node, port, &result));
        return result;
    }

    torus_emu_params_t params       = {};
    torus_emu_t *emu                = nullptr;
    uint64_t now                    = second;
    char error[TORUS_EMU_ERROR_MAX] = "";

private:
    std::set<torus_nic_t *> m_nics;
};

#endif
