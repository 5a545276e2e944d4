"""A short explanation of each Koordinator term, shown where the term is used."""

from koordweb.language import gettext_noop

GLOSSARY = {
    gettext_noop("Allocate policy"): gettext_noop(
        "Under Restricted a pod must fit wholly inside the Reservation. Under Aligned and Default it may "
        "take the rest of its request from the node."
    ),
    gettext_noop("Apply policy"): gettext_noop(
        "Default takes what is reserved for the host off what the scheduler may allocate. ReservedCPUsOnly "
        "does not, and only withholds the CPU ids. Both count against batch."
    ),
    "Batch": gettext_noop(
        "Capacity that higher-priority pods asked for but do not use. koord-manager publishes it as "
        "batch-cpu and batch-memory, for pods of class koord-batch."
    ),
    gettext_noop("Borrowed"): gettext_noop(
        "What a quota uses beyond its min. It may be taken back when a sibling needs its own min."
    ),
    "Gang": gettext_noop("Pods that start together or not at all. Until enough members exist, none of them is tried."),
    gettext_noop("Guaranteed"): gettext_noop(
        "A quota's min, scaled down when its siblings' mins add up to more than they have to share."
    ),
    "koord-manager": gettext_noop(
        "Publishes each node's batch and mid resources, and rewrites new pods by colocation profile."
    ),
    "koord-scheduler": gettext_noop("Places the pods that name it. With no ready replica they wait, with no message."),
    "koordlet": gettext_noop(
        "The agent on each node. It reports usage and CPU topology, and copies the node's annotations to "
        "where the scheduler reads them."
    ),
    gettext_noop("Largest job"): gettext_noop(
        "The most whole GPUs that one pod could get now, and on how many nodes. The scheduler's rules are "
        "run for a pod that asks for nothing else and tolerates a pool's taints. Quotas are left out."
    ),
    "Mid": gettext_noop(
        "Capacity that prod pods are predicted to leave unused for a long while, for pods of class koord-mid."
    ),
    gettext_noop("Node reservation"): gettext_noop(
        "The annotation node.koordinator.sh/reservation, which keeps CPUs or amounts back for the host. It "
        "has nothing to do with Reservation objects."
    ),
    gettext_noop("Pinnable"): gettext_noop(
        "CPUs that are neither reserved nor already pinned, and so can be given to an LSE or LSR pod."
    ),
    gettext_noop("Priority class"): gettext_noop(
        "koord-prod, -mid, -batch or -free. It decides which resources a pod uses, and whether its usage "
        "counts against batch."
    ),
    gettext_noop("Published"): gettext_noop(
        "What the Node carries, and pods are fitted against. Recomputed is what koord-manager would publish "
        "from the latest metrics; it lets small gaps stand for a few minutes."
    ),
    gettext_noop("QoS class"): gettext_noop(
        "LSE and LSR pods get CPUs of their own, LS pods share a pool, BE pods yield to all others, and "
        "SYSTEM is for the node's daemons."
    ),
    "Reservation": gettext_noop(
        "Holds room on a node for the pods that it names as owners. What they have not taken is idle: nobody "
        "else can use it."
    ),
    gettext_noop("Reserved CPUs"): gettext_noop(
        "CPU ids that no pod is pinned to: kubelet's, the host's and exclusive System QoS ones."
    ),
    "Runtime": gettext_noop(
        "What a quota may use now: its demand, up to its guaranteed min plus its share of what siblings "
        "leave unused. Pods are checked against this, not against max, unless enableRuntimeQuota is off."
    ),
    gettext_noop("Schedulable"): gettext_noop(
        "What koord-scheduler may allocate: capacity, less kubelet's reserve and, under Default, the host's."
    ),
    "System QoS": gettext_noop(
        "CPUs set aside for the node's daemons. When exclusive, which is the default, no other pod is pinned to them."
    ),
    gettext_noop("Unusable GPUs"): gettext_noop(
        "The free GPUs that one of the cluster's usual pods could not use, on average: pieces of cards too "
        "small for it, and all that is free on nodes with too few cards or too little CPU or memory for it."
    ),
}
