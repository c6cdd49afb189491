// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Packets between rxe and the cable, and which of them a port lets through in each of its states. */
#include <linux/pkt_sched.h>
#include "softib.h"

/* perftest resends after 67 ms, which emulation often exceeds, and rxe does not survive much needless resending. */
#define SHORTEST_ACK_TIMEOUT (2 * HZ)

static bool is_own_lid(struct softib *card, u16 lid)
{
	return lid != 0 && lid == port_of(card)->lid;
}

static void count(struct traffic *traffic, const struct sk_buff *frame)
{
	const struct frame_header *header = (void *)frame->data;
	u32 unused = header->kind == FRAME_GLOBAL ? 0 : sizeof(header->grh);

	atomic64_inc(&traffic->packets);
	atomic64_add(frame->len - unused, &traffic->bytes);
}

/* Until a manager has armed the port, it takes only subnet management, which is for queue pair 0. */
static bool port_accepts(struct softib *card, u16 lid, u32 qp_number)
{
	if (qp_number == 0)
		return is_own_lid(card, lid) || lid == LID_PERMISSIVE;
	return port_of(card)->state >= IB_PORT_ARMED && (is_own_lid(card, lid) || lid >= LID_FIRST_MULTICAST);
}

static void hand_to_rxe(struct softib *card, struct sk_buff *frame)
{
	const struct frame_header *header = (void *)frame->data;
	struct rxe_pkt_info *packet = SKB_TO_PKT(frame);
	u32 qp_number;

	skb_set_network_header(frame, offsetof(struct frame_header, grh));
	skb_pull(frame, sizeof(*header));
	memset(packet, 0, sizeof(*packet));
	packet->rxe = &card->rxe;
	packet->port_num = 1;
	packet->hdr = frame->data;
	packet->paylen = frame->len;
	packet->mask = RXE_GRH_MASK | RXE_LOOPBACK_MASK; /* rxe looks up no RoCE GID for what it takes to be its own */

	qp_number = bth_qpn(packet);
	if (!port_accepts(card, header->destination_lid, qp_number) || !ib_device_try_get(&card->rxe.ib_dev)) {
		kfree_skb(frame);
		return;
	}
	/* rxe refuses the number 0, but finds any queue pair by its index. */
	if (qp_number == 0)
		bth_set_qpn(packet, card->qp0_index);
	/* It compares IP addresses unless the protocol is foreign, yet reads a multicast group only from IPv6's header. */
	frame->protocol = htons(qp_number == IB_MULTICAST_QPN ? ETH_P_IPV6 : SOFTIB_ETHERTYPE);
	rxe_rcv(frame);
}

void packet_arrive(struct softib *card, struct sk_buff *frame)
{
	if (port_of(card)->state == IB_PORT_DOWN || frame->len < sizeof(struct frame_header) + RXE_BTH_BYTES) {
		kfree_skb(frame);
		return;
	}
	count(&card->received, frame);
	hand_to_rxe(card, frame);
}

/* Gives rxe an empty packet to fill. */
struct sk_buff *rxe_init_packet(struct rxe_dev *rxe, struct rxe_av *address, u32 size, struct rxe_pkt_info *packet)
{
	struct sk_buff *frame = cable_new_frame(softib_of(&rxe->ib_dev), size);

	if (!frame)
		return NULL;
	packet->rxe = rxe;
	packet->port_num = 1;
	packet->hdr = skb_put(frame, size);
	return frame;
}

/* rxe pauses a queue pair that has many packets waiting for the cable. This wakes it as they leave. */
static void on_frame_sent(struct sk_buff *frame)
{
	struct rxe_qp *qp = frame->sk->sk_user_data;
	int waiting = atomic_dec_return(&qp->skb_out);

	if (qp->need_req_skb && waiting < RXE_INFLIGHT_SKBS_PER_QP_LOW)
		rxe_sched_task(&qp->req.task);
	rxe_put(qp);
}

static void send_on_cable(struct softib *card, struct rxe_qp *qp, struct sk_buff *frame)
{
	enum ib_port_state needed = qp_num(qp) == 0 ? IB_PORT_INIT : IB_PORT_ACTIVE;

	if (port_of(card)->state < needed) {
		kfree_skb(frame);
		return;
	}
	/* Management overtakes data. Otherwise a benchmark delays the manager's sweep until it gives the peer up. */
	if (qp_num(qp) <= 1)
		frame->priority = TC_PRIO_CONTROL;
	rxe_get(qp);
	atomic_inc(&qp->skb_out);
	frame->sk = qp->sk->sk;
	frame->destructor = on_frame_sent;
	count(&card->sent, frame);
	cable_send(card, frame);
}

/* Sends a packet that rxe has filled. */
int rxe_xmit_packet(struct rxe_qp *qp, struct rxe_pkt_info *packet, struct sk_buff *frame)
{
	struct softib *card = softib_of(qp->ibqp.device);
	const struct frame_header *header = (void *)frame->data;
	enum rxe_qp_state state = packet->mask & RXE_REQ_MASK ? qp->req.state : qp->resp.state;

	if (state != QP_STATE_READY) {
		kfree_skb(frame);
		return 0;
	}
	if (qp->qp_timeout_jiffies != 0)
		qp->qp_timeout_jiffies = max_t(u64, qp->qp_timeout_jiffies, SHORTEST_ACK_TIMEOUT);
	/* This bit stands for the queue pair's own key, which rxe fills in only for queue pair 1. */
	if ((packet->mask & RXE_DETH_MASK) && (deth_qkey(packet) & IB_QP_SET_QKEY))
		deth_set_qkey(packet, qp->attr.qkey);

	if (is_own_lid(card, header->destination_lid))
		hand_to_rxe(card, frame);
	else
		send_on_cable(card, qp, frame);
	rxe_counter_inc(&card->rxe, RXE_CNT_SENT_PKTS);

	/* Only a reliable connection waits for an answer. */
	if (qp_type(qp) != IB_QPT_RC && (packet->mask & RXE_END_MASK)) {
		packet->wqe->state = wqe_state_done;
		rxe_sched_task(&qp->comp.task);
	}
	return 0;
}
