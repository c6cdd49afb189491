// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Addressing by LID, where rxe knows only IP addresses: in address handles, on packets, and in completions. */
#include "softib.h"

#define GRH_VERSION 6
#define GRH_NEXT_IS_TRANSPORT 0x1b

/* rxe's address has no field for a LID, so this lies in its Ethernet address, which nothing else uses here. */
struct route {
	u16 lid;
	u8 service_level;
	bool global;
};

static struct route *route_of(struct rxe_av *address)
{
	static_assert(sizeof(struct route) <= sizeof(address->dmac));
	return (struct route *)address->dmac;
}

/* The first GID is the subnet's prefix with the port's GUID. The other slots are empty. */
void port_gid(struct softib *card, int slot, union ib_gid *gid)
{
	gid->global.subnet_prefix = card->rxe.port.subnet_prefix;
	gid->global.interface_id = slot == 0 ? card->rxe.port.port_guid : 0;
}

/* rxe's own check would ask for a RoCE GID. */
int rxe_av_chk_attr(struct rxe_dev *rxe, struct rdma_ah_attr *wanted)
{
	return 0;
}

void rxe_init_av(struct rdma_ah_attr *wanted, struct rxe_av *address)
{
	struct route *route = route_of(address);

	rxe_av_from_attr(rdma_ah_get_port_num(wanted), address, wanted);
	route->lid = rdma_ah_get_dlid(wanted);
	route->service_level = rdma_ah_get_sl(wanted);
	route->global = rdma_ah_get_ah_flags(wanted) & IB_AH_GRH;
}

void roce_av_to_attr(struct rxe_av *address, struct rdma_ah_attr *described);

void rxe_av_to_attr(struct rxe_av *address, struct rdma_ah_attr *described)
{
	const struct route *route = route_of(address);

	roce_av_to_attr(address, described);
	described->type = RDMA_AH_ATTR_TYPE_IB;
	rdma_ah_set_dlid(described, route->lid);
	rdma_ah_set_sl(described, route->service_level);
	rdma_ah_set_ah_flags(described, route->global ? IB_AH_GRH : 0);
}

static void fill_grh(struct softib *card, const struct rxe_global_route *route, u16 packet_size, struct ib_grh *grh)
{
	grh->version_tclass_flow = cpu_to_be32(GRH_VERSION << 28 | route->traffic_class << 20 | route->flow_label);
	grh->paylen = cpu_to_be16(packet_size);
	grh->next_hdr = GRH_NEXT_IS_TRANSPORT;
	grh->hop_limit = route->hop_limit;
	port_gid(card, route->sgid_index, &grh->sgid);
	memcpy(grh->dgid.raw, route->dgid.raw, sizeof(grh->dgid.raw));
}

/* Addresses a packet that is about to be sent. */
int rxe_prepare(struct rxe_av *address, struct rxe_pkt_info *packet, struct sk_buff *frame)
{
	struct softib *card = softib_of(&packet->rxe->ib_dev);
	struct frame_header *header = (void *)frame->data;
	const struct route *route = route_of(address);

	header->kind = route->global ? FRAME_GLOBAL : FRAME_LOCAL;
	header->service_level = route->service_level;
	header->destination_lid = route->lid;
	header->source_lid = route->lid == LID_PERMISSIVE ? LID_PERMISSIVE : port_of(card)->lid;
	if (route->global)
		fill_grh(card, &address->grh, frame->len - sizeof(*header), &header->grh);
	return 0;
}

/* The header of the packet that a queue pair is completing, which is still the first in its queue. It may be NULL. */
static const struct frame_header *header_in_hand(struct rxe_qp *qp)
{
	struct sk_buff *frame = skb_peek(&qp->req_pkts);

	return frame ? container_of((struct ib_grh *)skb_network_header(frame), struct frame_header, grh) : NULL;
}

/* rxe flags every completion as one with a RoCE header. */
static u32 corrected_flags(u32 flags, const struct frame_header *header)
{
	flags &= ~IB_WC_WITH_NETWORK_HDR_TYPE;
	return header->kind == FRAME_GLOBAL ? flags : flags & ~IB_WC_GRH;
}

static void name_sender_to_kernel(struct ib_wc *completion)
{
	const struct frame_header *header = header_in_hand(to_rqp(completion->qp));

	if (!header)
		return;
	completion->slid = header->source_lid;
	completion->sl = header->service_level;
	completion->wc_flags = corrected_flags(completion->wc_flags, header);
}

static void name_sender_to_program(struct rxe_dev *rxe, struct ib_uverbs_wc *completion)
{
	struct rxe_qp *qp = rxe_pool_get_index(&rxe->qp_pool, completion->qp_num);
	const struct frame_header *header;

	if (!qp)
		return;
	header = header_in_hand(qp);
	if (header) {
		completion->slid = header->source_lid;
		completion->sl = header->service_level;
		completion->wc_flags = corrected_flags(completion->wc_flags, header);
	}
	rxe_put(qp);
}

/* Completes a receive. A reply is addressed from the completion, so that must say who sent the packet. */
int softib_complete_receive(struct rxe_cq *queue, struct rxe_cqe *entry, int solicited)
{
	if (queue->is_user && entry->uibwc.status == IB_WC_SUCCESS)
		name_sender_to_program(to_rdev(queue->ibcq.device), &entry->uibwc);
	else if (!queue->is_user && entry->ibwc.status == IB_WC_SUCCESS)
		name_sender_to_kernel(&entry->ibwc);
	return rxe_cq_post(queue, entry, solicited);
}
