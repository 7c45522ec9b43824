/**
 * {@code Peer <workload> [scale]} prints one value, in nanoseconds. The shapes are documented in
 * benches/suite/src/workloads.
 */
public final class Peer {
    private static final int UNSUPPORTED = 3;

    public static void main(String[] args) {
        Measure.scale = args.length == 2 ? Double.parseDouble(args[1]) : 1;
        if (args.length < 1 || args.length > 2 || Measure.scale <= 0) {
            System.err.println("usage: Peer <workload> [scale]");
            System.exit(2);
        }
        switch (args[0]) {
            case "alloc" -> System.out.println(Workloads.alloc(0));
            case "alloc_1m_live" -> System.out.println(Workloads.alloc(Measure.scaled(Workloads.ROWS)));
            case "binary_trees" -> System.out.println(Workloads.binaryTrees());
            case "full_gc" -> System.out.println(Workloads.fullGc());
            case "worst_frame" -> System.out.println(Workloads.worstFrame());
            case "scatter" -> System.out.println(Workloads.scatter());
            default -> {
                System.err.println("no workload " + args[0] + " for subject jvm");
                System.exit(UNSUPPORTED);
            }
        }
    }
}
