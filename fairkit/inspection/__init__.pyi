from ._proxy import proxy_report as proxy_report
