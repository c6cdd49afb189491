// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What rxe's files call for the sake of Ethernet, and which has nothing to do on this card. */
#include "softib.h"

/* The card comes from the PCI bus, and not from "rdma link add". */
void softib_ignore_link_type(void *operations)
{
}

void softib_ignore_driver(enum rdma_driver_id driver)
{
}

int rxe_net_add(const char *name, struct net_device *interface)
{
	return -EOPNOTSUPP;
}

/* Its port belongs to no network interface. */
int softib_ignore_interface(struct ib_device *device, struct net_device *interface, unsigned int port)
{
	return 0;
}

void rxe_set_port_state(struct rxe_dev *rxe)
{
}

const char *rxe_parent_name(struct rxe_dev *rxe, unsigned int port)
{
	return "";
}

/* A virtual cable damages nothing, and checksums are slow to emulate. */
int rxe_icrc_init(struct rxe_dev *rxe)
{
	return 0;
}

int rxe_icrc_check(struct sk_buff *frame, struct rxe_pkt_info *packet)
{
	return 0;
}
