<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
  </queue_info>
  <job_info>
    <job_list state="pending">
      <JB_job_number>2</JB_job_number>
      <JAT_prio>0.25014</JAT_prio>
      <JB_name>STDIN</JB_name>
      <JB_owner>testbed</JB_owner>
      <state>Eqw</state>
      <JB_submission_time>2026-12-25T20:08:55</JB_submission_time>
      <queue_name></queue_name>
      <slots>1</slots>
      <full_job_name>STDIN</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>5</JB_job_number>
      <JAT_prio>0.25000</JAT_prio>
      <JB_name>STDIN</JB_name>
      <JB_owner>testbed</JB_owner>
      <state>Eqw</state>
      <JB_submission_time>2026-12-25T20:08:56</JB_submission_time>
      <queue_name></queue_name>
      <slots>1</slots>
      <full_job_name>STDIN</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>22</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>STDIN</JB_name>
      <JB_owner>testbed</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-25T20:09:37</JB_submission_time>
      <queue_name></queue_name>
      <slots>1</slots>
      <tasks>1-3:1</tasks>
      <full_job_name>STDIN</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>23</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>STDIN</JB_name>
      <JB_owner>testbed</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-25T20:09:37</JB_submission_time>
      <queue_name></queue_name>
      <slots>1</slots>
      <tasks>2</tasks>
      <full_job_name>STDIN</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>24</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>STDIN</JB_name>
      <JB_owner>testbed</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-25T20:09:37</JB_submission_time>
      <queue_name></queue_name>
      <slots>1</slots>
      <full_job_name>STDIN</full_job_name>
      <binding>NONE</binding>
    </job_list>
  </job_info>
</job_info>
