package rmproxy.eclipse.test;

/**
 * Tests that need no others before them. They start in the Parallel Jobs perspective, with the connection Campus up,
 * whose ssh asks nothing, and with Slurm's queue empty. A scenario has a constructor without parameters, and its name
 * in {@link Sittings}. All share the cluster's home and its finished jobs, so each gives its files and jobs new names.
 */
interface Scenario {
    interface Tests {
        /** Runs it at once. After a failure its dialogs are closed, and the next test runs. */
        void test(String name, Screen.Act test);
    }

    void play(Tests tests) throws Exception;
}
