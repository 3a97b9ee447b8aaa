package rmproxy.eclipse.test;

/** Browse, for paths on the cluster. */
final class Browsing implements Scenario {
    @Override
    public void play(Tests tests) {
        tests.test("a job of the command line is explained", () -> {
            Site.asUser("proxyctl submit --name hello -- true");
            Screen.onJob("|hello|completed|", "Explain");
            Screen.close(Screen.shell("Explain Job"), "Close");
        });
    }
}
