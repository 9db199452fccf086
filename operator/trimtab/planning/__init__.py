"""From a snapshot and a policy to a checked plan, with no I/O.

The words used throughout, and where each is defined:

    group    Pods that no scheduling rule can tell apart.              census.py
    heir     The group of a group's replacements; mostly itself.       census.py
    tenant   A pod that keeps its node in use, unlike a DaemonSet's.   census.py
    want     One soft demand of a goal. A rank is wants of one weight. bounds.py
    penalty  How far a layout is from a want, as its meter has it.     meters.py
    floor    A penalty that no layout can get below.                   proof.py
    guard    A hard rule about other pods, such as anti-affinity.      guards.py
    cell     A group on a node. Problems are sized in cells.           layout.py
    lift     To take a pod off its node in a layout.                   layout.py
    handover An evicted pod, and its replacement on the target.        rehearsal.py
"""
