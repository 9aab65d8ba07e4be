/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* A loaded NIC, some of whose abilities are ignored. */

#include "emu_fixture.h"

#include <nic/loader.h>

namespace {

class adapter : public emu_fixture {
protected:
    void SetUp() override
    {
        create("3x3");
        ASSERT_EQ(0,
                  torus_driver_attach(
                          &driver,
                          (std::string("emu:") + torus_emu_path(emu)).c_str(),
                          problem));
    }

    void TearDown() override
    {
        if (nic != nullptr) {
            nic->ops->close(nic);
        }

        torus_driver_detach(&driver);
        emu_fixture::TearDown();
    }

    void open_without(unsigned ignored)
    {
        ASSERT_EQ(0, torus_driver_open(&driver, 0, ignored, &nic, problem));
    }

    torus_driver_t driver                = {};
    torus_nic_t *nic                     = nullptr;
    char problem[TORUS_DRIVER_ERROR_MAX] = "";
};

TEST_F(adapter, lists_one_path_and_passes_refusals)
{
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];

    open_without(TORUS_NIC_MULTIPATH);
    EXPECT_EQ(1U, nic->ops->paths(nic, 4, paths));
    ASSERT_EQ(0, send(nic, {1, TORUS_NIC_VACANT_SLOT}, 7));
    EXPECT_EQ(std::vector<uint32_t>{7}, receive(nic, TORUS_NIC_EVENT_REFUSED));
}

TEST_F(adapter, drops_ignored_refusals_and_no_packet)
{
    open_without(TORUS_NIC_REFUSALS);
    ASSERT_EQ(0, send(nic, nic->attr.addr, 6));
    ASSERT_EQ(0, send(nic, {1, TORUS_NIC_VACANT_SLOT}, 7));
    EXPECT_EQ(std::vector<uint32_t>{6}, receive(nic));
}

} // namespace
